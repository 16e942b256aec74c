# ruff: noqa: I001  # RENAMED
from shiftmap.stats.two_sample import SHUFFLES  # noqa: F401  # RENAMED
from shiftmap.stats.two_sample import UNTESTED  # noqa: F401  # RENAMED
from shiftmap.stats.two_sample import Pair  # noqa: F401  # RENAMED
from shiftmap.stats.two_sample import energy_test  # noqa: F401  # RENAMED
from shiftmap.stats.two_sample import smallest_p  # noqa: F401  # RENAMED
