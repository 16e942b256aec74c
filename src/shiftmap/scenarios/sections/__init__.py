"""A map's result, and its report section by section."""
