"""Files and frames to runs."""
