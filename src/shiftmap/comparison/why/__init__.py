"""Why a version got worse: what its regressed outputs share, and the baseline lacks."""
