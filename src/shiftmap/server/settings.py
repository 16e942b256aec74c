from shiftmap.server.site import ServerSettings as Settings  # noqa: F401  # RENAMED
