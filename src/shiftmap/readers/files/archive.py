# ruff: noqa: I001
# fmt: off
from shiftmap.readers.files.source import open_archive  # noqa: F401  # RENAMED
from shiftmap.readers.files.source import read_member  # noqa: F401  # RENAMED
