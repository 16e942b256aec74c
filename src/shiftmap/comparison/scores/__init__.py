"""The scores beyond the first: those that the user named, and the others that a source holds."""
