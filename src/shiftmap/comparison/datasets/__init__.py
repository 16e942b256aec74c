"""Asking models the questions of a dataset, and reporting on their runs."""
