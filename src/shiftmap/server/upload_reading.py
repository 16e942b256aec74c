from shiftmap.server.uploads import (
    Upload,  # noqa: F401  # RENAMED
    compare_uploads,  # noqa: F401  # RENAMED
)
