"""What every other package shares: frame schemas, runs, options, protocols and errors."""
