"""Specs to planned trials."""
