"""The ids of the earlier runs that an evaluation is judged by, besides its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReferenceRuns:
    """The ids of the runs that an evaluation's tests use besides the baseline, oldest first."""

    pooled: Sequence[int] = ()  # counted together with the baseline
    # For each assertion, the runs of its best sustained level, which creep is measured from.
    levels: Mapping[str, Sequence[int]] = field(default_factory=dict)
    recent: Sequence[int] = ()  # counted together with the current run, to test for creep

    @property
    def ids(self) -> list[int]:
        in_levels = (run_id for level in self.levels.values() for run_id in level)
        return sorted({*self.pooled, *in_levels, *self.recent})
