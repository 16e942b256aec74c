# ruff: noqa: I001  # RENAMED
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS  # noqa: F401  # RENAMED
from shiftmap.stats.paired import Tested  # noqa: F401  # RENAMED
from shiftmap.stats.paired import mcnemar  # noqa: F401  # RENAMED
from shiftmap.stats.paired import sign_flip  # noqa: F401  # RENAMED
