from shiftmap.readers.templates import Template  # noqa: F401  # RENAMED
from shiftmap.readers.templates import read_template as template  # noqa: F401  # RENAMED
