"""The models that a run can ask."""
