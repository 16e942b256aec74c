"""Scoring with a judge: reading its replies, criteria, and deciding what `auto` cannot."""
