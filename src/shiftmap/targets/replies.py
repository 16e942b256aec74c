from shiftmap.targets.base import mend_surrogates as storable  # noqa: F401  # RENAMED
