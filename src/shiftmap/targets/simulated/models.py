from shiftmap.targets.simulation import apply_form as in_form  # noqa: F401  # RENAMED
