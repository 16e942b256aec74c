"""The use cases: the only place where I/O and analysis meet."""
