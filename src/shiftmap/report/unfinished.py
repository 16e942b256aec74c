from shiftmap.report.result import warn_unfinished as unfinished_notice  # noqa: F401  # RENAMED
