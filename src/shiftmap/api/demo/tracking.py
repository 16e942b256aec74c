from shiftmap.api.demo.tour import demo_tracking  # noqa: F401  # RENAMED
