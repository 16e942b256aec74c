from shiftmap.stats.two_sample import ks_test  # noqa: F401  # RENAMED
