"""Drawing blocks as text, Markdown, JUnit and HTML."""
