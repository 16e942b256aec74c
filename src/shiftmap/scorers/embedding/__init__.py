"""Turning texts into vectors that stand for their meaning."""
