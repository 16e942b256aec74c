"""People's labels: which items to label, and a scorer's comparison corrected by them."""
