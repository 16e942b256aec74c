"""Conversations and tools as providers write them, and the tool calls in a run."""
