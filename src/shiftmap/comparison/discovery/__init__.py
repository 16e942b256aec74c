"""Finding groups of items that got worse, without being told where to look."""
