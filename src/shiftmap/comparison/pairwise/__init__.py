"""`--pairwise`: a judge's preference between two outputs, as a paired score."""
