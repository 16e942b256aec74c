from shiftmap.store.store import find_old_runs as old_runs  # noqa: F401  # RENAMED
