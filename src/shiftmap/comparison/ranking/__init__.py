"""Choosing among three or more versions: the best, and the cheapest that is no worse."""
