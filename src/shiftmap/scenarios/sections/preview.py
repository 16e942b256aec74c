from shiftmap.scenarios.sections.result import (
    MapPreview,  # noqa: F401  # RENAMED
    PlannedAxis,  # noqa: F401  # RENAMED
)
