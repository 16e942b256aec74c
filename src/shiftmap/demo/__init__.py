"""The three questions on built-in data and simulated models."""
