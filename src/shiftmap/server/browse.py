from shiftmap.server.site import compare_stored  # noqa: F401  # RENAMED
