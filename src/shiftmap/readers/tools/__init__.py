"""One reader for each eval tool whose logs we take. None of them imports its tool."""
