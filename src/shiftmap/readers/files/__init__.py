"""From bytes in any supported format to a table of text."""
