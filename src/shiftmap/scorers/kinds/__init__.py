"""A file for each kind of scorer. `catalog` finds them, so no list needs a new one added."""
