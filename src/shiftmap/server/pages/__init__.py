"""The web pages: comparing results, and the stored runs and their trends."""
