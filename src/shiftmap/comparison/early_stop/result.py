"""Stopping early: what a run records of it, what its comparison says, and what a dry run plans."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field

from shiftmap.core.run import Provenance
from shiftmap.readers.clusters import NO_CLUSTERS
from shiftmap.report.blocks import Note
from shiftmap.report.result import ResultModel
from shiftmap.report.wording import count, dollars, percent

FINISH = "The same command without --stop-early finishes it."


class EarlyStopRecord(ResultModel):
    """How a run was tested, kept as its `spec`, so that its verdict never needs the store."""

    alpha: float
    small_suite: bool
    skips: bool
    margin: float | None  # as `Policy` has them
    scale: tuple[float, float] | None
    lower_is_better: bool
    scorers: list[str]  # the names that its scores go by
    baseline_id: int | None
    baseline_is_live: bool
    digest: str  # of the scores of both sides
    # For each stored trial, how many items its own stands for: 0 if the test did not take it.
    # None where a small suite ran out, and so has the fixed-size test.
    weights: str | None
    settled: bool
    # Of the items that the dataset or a stored baseline has, the share that the test could take.
    testable: float = 1.0
    # With several runs of the baseline, their answers (`planning.Answers`) to each trial taken.
    baseline_runs: int = 1
    baseline_answers: list[list[float]] | None = None
    cluster: str = NO_CLUSTERS  # as `Policy` would name it
    clusters: list[int] | None = None  # of each trial taken
    largest_cluster: int = 1  # of all that could have been taken
    # Where every answer was at hand, and only the judging stopped: its calls, and the cost of one.
    judge_calls: int | None = None
    judge_cost: float | None = None

    @classmethod
    def of(cls, info: Provenance) -> Self | None:
        """Read a run's record, if it is a finished run that has one."""
        is_kept = info.kind in ("dataset", "imported") and info.status != "running"
        return cls.model_validate_json(info.spec) if is_kept and info.spec else None


class Stopping(ResultModel):
    """How far a comparison with --stop-early went, and what that saved."""

    stopped: bool = Field(description="Some items were not asked, or not tested.")
    settled: bool = Field(description="The sequential test reached its threshold.")
    small_suite: bool = Field(description="A fixed-size test was held back for the end.")
    tested_items: int
    skipped_stable: bool = Field(description="Half of the stable items stood for all of them.")
    baseline_runs: int = Field(description="The baseline's score is the mean of these.")
    judging_only: bool = Field(
        default=False, description="The calls are the judge's, and those saved are an estimate."
    )
    calls: int = Field(description="Of the candidate, and of a baseline that was asked with it.")
    planned_calls: int
    calls_saved: int
    cost_saved: float | None = Field(description="US dollars, at these calls' mean cost.")

    def message(self) -> str:
        if not self.stopped:
            return (
                "The items ran out before --stop-early could stop. The verdict and the interval"
                " allow for its having looked."
            )
        lead = "Stopped early" if self.settled else "The items ran out with no verdict"
        parts = [f"{lead}: {count(self.tested_items, 'item')} tested"]
        if self.skipped_stable:
            parts.append(" (half of the stable ones are skipped, and the rest count twice)")
        if self.baseline_runs > 1:
            parts.append(f" against the mean of {self.baseline_runs} baseline runs")
        money = f", about {dollars(self.cost_saved)}" if self.cost_saved else ""
        about, noun = ("about ", "judge call") if self.judging_only else ("", "call")
        saved = f"{about}{self.calls_saved:,} of {count(self.planned_calls, noun)} saved{money}"
        parts.append(f"; {saved}. The interval allows for stopping; the scores may overstate the")
        parts.append(" change. Slices and behaviour were not fully checked.")
        if self.calls_saved and not self.judging_only:
            parts.append(f" The run cannot be a baseline yet. {FINISH}")
        return "".join(parts)


class Outlook(ResultModel):
    """What these items can decide. Rates are shares of items, or mean squared changes."""

    items: int = Field(description="Those that can be compared.")
    cluster: str | None = Field(
        default=None, description="The column whose clusters are counted here in place of items."
    )
    margin: float = Field(description="A share of the scale.")
    flip_rate: float | None = Field(description="Between stored versions; null if unknown.")
    repeat_flip_rate: float | None = Field(description="Between answers of one stored version.")
    assumed_flip_rate: float | None = Field(description="Set where neither is known.")
    items_needed: int | None = Field(description="For a verdict four times in five.")
    repeats_needed: int | None = Field(description="That make these items enough; null if none do.")
    items_to_stop_early: int | None = Field(description="Below this, the small-suite rule holds.")
    small_suite: bool
    stable_items: int = Field(description="--stop-early skips half of them.")
    baseline_runs: int

    def notes(self) -> Iterator[Note]:
        if self.items_needed is None:
            yield Note("At a margin of 0, no number of items can show 'no worse'.", "unknown")
            return
        enough = self.items >= self.items_needed
        yield Note(
            f"{self._describe_flip_rate()}, so a verdict at a {100 * self.margin:g}-point"
            f" margin needs about {self._count(self.items_needed)}; there are {self.items:,}."
            + ("" if enough else f" {self._advise()}"),
            "plain" if enough else "unknown",
        )
        yield Note(f"With --stop-early: {self._describe_early_stop()}")

    def _count(self, items: int) -> str:
        return (
            f"{count(items, 'cluster')} by {self.cluster}" if self.cluster else count(items, "item")
        )

    def _describe_flip_rate(self) -> str:
        if self.flip_rate:
            return f"Stored versions differ on {percent(self.flip_rate)} of items"
        if self.repeat_flip_rate:
            flips = percent(self.repeat_flip_rate)
            return f"Stored repeats differ on {flips} of items (a new version will on more)"
        return f"No stored runs give a flip rate; say {percent(self.assumed_flip_rate, 0)} of items"

    def _advise(self) -> str:
        if self.repeats_needed:
            return (
                f"--repeats {self.repeats_needed} on both sides would do, though more items do it"
                " in fewer calls."
            )
        if self.repeat_flip_rate is None:
            return "Add items. Whether repeats would help shows once a version is stored twice."
        return "Add items, or widen --margin: more repeats would not be enough."

    def _describe_early_stop(self) -> str:
        if self.items < (self.items_to_stop_early or 0):
            return (
                "a large change stops it soon, but expect little saving otherwise with under"
                f" {self._count(self.items_to_stop_early or 0)}."
            )
        skipped = f", skipping half of {count(self.stable_items, 'stable item')}"
        return f"it should stop before the items run out{skipped if self.stable_items else ''}."
