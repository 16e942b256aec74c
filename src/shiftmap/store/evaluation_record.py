"""What is kept of an evaluation beside its run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

DriftTest = Literal["energy", "ks"]
# named: by `compare_against`. latest: the newest that passed, or else that was no regression.
BaselineOrigin = Literal["named", "pinned", "latest"]
# failed: a pass rate was too low. imported: it came from a file, and was not judged here.
RunOutcome = Literal["passed", "failed", "regression", "unusable", "imported"]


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


@dataclass(frozen=True)
class StoredAssertion:
    name: str
    definition: str
    threshold: float | None = None
    min_pass_rate: float | None = None
    pass_rate: float | None = None
    mean: float | None = None


@dataclass(frozen=True)
class StoredMode:
    label: str
    example: str
    share: float
    mean_score: float | None
    trials: Sequence[int]
    centroid: Sequence[float] | None


@dataclass(frozen=True)
class EvaluationRecord:
    """How a run was judged: enough to make its report again."""

    name: str
    named: bool  # by the user, and not after its assertions
    prompts_digest: str
    outcome: RunOutcome
    assertions: Sequence[StoredAssertion]
    accepted: bool = False
    baseline_id: int | None = None
    baseline_chosen: BaselineOrigin | None = None
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    next_references: ReferenceRuns | None = None  # for the run that has this one as its baseline
    test: DriftTest = "energy"
    margin: float = 0.03
    margin_given: bool = False
    simultaneous_intervals: bool = True  # false only in what release 0.1.0 stored
    seed: int = 0
    embedder: str | None = None
    modes: Sequence[StoredMode] = field(default=(), repr=False)
