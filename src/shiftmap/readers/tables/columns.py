# ruff: noqa: I001
# fmt: off
from shiftmap.readers.columns import SIDES  # noqa: F401  # RENAMED
from shiftmap.readers.columns import assign_roles as resolve  # noqa: F401  # RENAMED
from shiftmap.readers.columns import find_name as find  # noqa: F401  # RENAMED
from shiftmap.readers.columns import is_main_score  # noqa: F401  # RENAMED
from shiftmap.readers.columns import list_names as listed  # noqa: F401  # RENAMED
from shiftmap.readers.columns import normalize_name as plain  # noqa: F401  # RENAMED
from shiftmap.readers.columns import split_side  # noqa: F401  # RENAMED
