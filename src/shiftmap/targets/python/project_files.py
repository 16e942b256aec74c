# ruff: noqa: I001
from shiftmap.targets.python.dependencies import LARGEST_HASHED  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import ask_git  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import hash_bytes  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import hash_file  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import is_code  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import is_log  # noqa: F401  # RENAMED
from shiftmap.targets.python.dependencies import walk_sources  # noqa: F401  # RENAMED
