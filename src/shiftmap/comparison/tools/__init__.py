"""What changed in an agent's use of its tools."""
