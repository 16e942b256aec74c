"""Matching the tool calls that were made with those that were expected."""
