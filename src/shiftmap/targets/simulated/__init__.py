"""Simulated models, for demos and tests."""
