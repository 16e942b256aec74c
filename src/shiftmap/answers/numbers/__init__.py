"""Reading and comparing numbers, however they are written."""
