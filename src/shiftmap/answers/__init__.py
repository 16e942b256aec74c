"""Reading an answer from text, and matching it with an expected value."""
