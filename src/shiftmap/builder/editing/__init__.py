"""Editing a spec that need not be finished. Each edit takes a `Scenario`, and gives a new one."""
