"""A file for each kind of answer that `auto` reads. The table of them is in `answers/auto.py`."""
