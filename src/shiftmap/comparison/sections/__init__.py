"""A comparison's report, section by section."""
