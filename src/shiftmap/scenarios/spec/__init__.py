"""From a scenario's spec to its planned trials."""
