"""From a table of text to runs, or to a dataset."""
