"""Models that a provider serves."""
