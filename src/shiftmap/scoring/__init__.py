"""Trials to scores."""
