"""Tracking score distributions against stored baselines."""
