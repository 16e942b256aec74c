"""Comparing versions on the same items."""
