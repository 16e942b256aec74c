"""Turning trials into scores: the kinds of scorer, and scoring whole runs."""
