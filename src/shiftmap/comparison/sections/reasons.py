from shiftmap.comparison.sections.words import (
    EXPECTED_DIFFERS,  # noqa: F401  # RENAMED
    FLAG_REASONS,  # noqa: F401  # RENAMED
)
from shiftmap.comparison.sections.words import describe_unpaired as only_in  # noqa: F401  # RENAMED
