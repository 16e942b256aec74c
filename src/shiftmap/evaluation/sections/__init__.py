"""An evaluation's result, and its report section by section."""
