"""Runs to a result."""
