"""Blocks to text, Markdown, JUnit and HTML."""
