from shiftmap.comparison.sections.items import key_of as key  # noqa: F401  # RENAMED
