"""The release's number. Stored scores carry it, so that another release scores them afresh."""

VERSION = "0.2.0"
