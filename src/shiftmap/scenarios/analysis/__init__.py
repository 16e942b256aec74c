"""From a scenario's scored runs to its map."""
