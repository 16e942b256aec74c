"""The commands that span features: compare, run, show and history."""
