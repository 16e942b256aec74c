# fmt: off
from shiftmap.core.text import decode  # noqa: F401  # RENAMED
