"""Stopping the calls of a dataset run as soon as its verdict is certain."""
