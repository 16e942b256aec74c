"""From an evaluation's scored runs to its result."""
