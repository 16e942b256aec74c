from shiftmap.scenarios.sections.findings import Variant  # noqa: F401  # RENAMED
