# fmt: off
from shiftmap.readers.assemble import exclude_declined  # noqa: F401  # RENAMED
