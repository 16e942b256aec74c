"""What moved between two runs, and what that is probably owed to."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.modes import OTHER
from shiftmap.evaluation.findings import (
    AnswerMode,
    BaselineComparison,
    Diagnosis,
    ShiftCause,
    ShiftExample,
)
from shiftmap.evaluation.sections.words import describe_errors, describe_mode, describe_shift
from shiftmap.readers.assemble import IDS
from shiftmap.report.diff import diff_texts
from shiftmap.report.wording import count, listing

NAME_SETTING = "evaluation"

_MOST_DIFFS, _MOST_DIFF_LINES, _MOST_MODES = 3, 60, 3
# A mode that moved by less than this explains little, whatever its p-value.
_TELLING_SHARE = 0.1
_NOTHING_DIFFERS = (
    "Nothing recorded differs between the runs, so the provider, or the code behind the function,"
    " may have changed."
)


def diagnose(
    before: Run, after: Run, comparison: BaselineComparison, modes: Sequence[AnswerMode]
) -> Diagnosis:
    """Say what moved, give examples of it, and list what differs between the runs."""
    shifts = [shift for shift in comparison.assertions if shift.significant]  # the clearest first
    moved = [describe_errors(comparison.error_rate)] if comparison.error_rate.rose else []
    moved += [*map(describe_shift, shifts), *map(describe_mode, _choose_telling_modes(modes))]
    causes = list(find_causes(before, after))
    differences = "; ".join(cause.summary for cause in causes)
    probable = f"Probable cause: {differences}." if causes else _NOTHING_DIFFERS
    if [cause.what for cause in causes] == ["commit"]:
        probable += " Nothing else differs, so it is that code or the provider."
    fell = comparison.direction != "improvement"
    return Diagnosis(
        summary=" ".join([*moved, probable]),
        moved=moved,
        probable_cause=probable,
        causes=causes,
        examples=list(_choose_examples(before, after, shifts[0].name, fell)) if shifts else [],
    )


def find_causes(before: Run, after: Run) -> Iterator[ShiftCause]:
    """Find what is recorded to differ between two runs, the likeliest cause of a shift first."""
    old, new = before.info, after.info
    old_texts, new_texts = (
        dict(run.trials.select("item", "input").drop_nulls().rows()) for run in (before, after)
    )
    pairs = [(old_texts[item], text) for item, text in new_texts.items() if item in old_texts]
    if changed := [(was, text) for was, text in pairs if was != text]:
        which = "the prompt" if len(new_texts) == 1 else count(len(changed), "prompt")
        diff = "\n\n".join(_diff(*texts) for texts in changed[:_MOST_DIFFS])
        yield ShiftCause(what="prompt", summary=f"{which} changed", diff=diff)
    if old.system != new.system:
        diff = _diff(old.system or "", new.system or "")
        yield ShiftCause(what="system", summary="the system prompt changed", diff=diff)
    served = [sorted(run.trials["served_model"].drop_nulls().unique()) for run in (before, after)]
    if old.target and new.target and old.target != new.target:
        yield ShiftCause(
            what="model", summary=f"the model changed from {old.target} to {new.target}"
        )
    elif all(served) and served[0] != served[1]:
        summary = f"the provider served {listing(served[1])} in place of {listing(served[0])}"
        yield ShiftCause(what="served_model", summary=summary)
    settings = [
        f"{key} changed from {old.settings.get(key, 'unset')} to {new.settings.get(key, 'unset')}"
        for key in {**old.settings, **new.settings}
        if old.settings.get(key) != new.settings.get(key)
        and key not in (NAME_SETTING, IDS, "label")
    ]
    if settings:
        yield ShiftCause(what="settings", summary=", ".join(settings))
    if old.commit and new.commit and old.commit != new.commit:
        summary = f"the code changed (git diff {old.commit[:10]} {new.commit[:10]})"
        yield ShiftCause(what="commit", summary=summary)


def _choose_telling_modes(modes: Sequence[AnswerMode]) -> list[AnswerMode]:
    """Choose the few modes whose change best explains a shift."""

    def change_of(mode: AnswerMode) -> float:
        return abs(mode.share - (mode.baseline_share or 0))

    moved = [
        mode
        for mode in sorted(modes, key=change_of, reverse=True)
        if mode.change not in (None, "steady") and mode.label != OTHER
        if change_of(mode) >= _TELLING_SHARE
    ]
    # Among varied wordings, chance alone makes some come and go.
    return [mode for mode in moved if (mode.p_value or 0) < ALPHA][:_MOST_MODES] or moved[:1]


def _diff(old: str, new: str) -> str:
    lines = diff_texts(old, new).split("\n")
    return "\n".join(lines[:_MOST_DIFF_LINES] + ["…"] * (len(lines) > _MOST_DIFF_LINES))


def _choose_examples(before: Run, after: Run, assertion: str, fell: bool) -> Iterator[ShiftExample]:
    """Choose an output as it was and one as it has become, of the prompt that moved most."""
    frames = [
        run.trials.select("item", "output").hstack([run.scores[assertion]["value"]]).drop_nulls()
        for run in (before, after)
    ]
    old, new = (
        frame.group_by("item", maintain_order=True).agg(pl.col("value").mean()) for frame in frames
    )
    both = old.join(new, on="item", maintain_order="left")
    if both.is_empty():
        return
    change = (both["value_right"] - both["value"]).to_numpy()
    item = both["item"][int(np.argmin(change if fell else -change))]
    for frame, best_first in zip(frames, (fell, not fell), strict=True):
        side: Literal["baseline", "current"] = "baseline" if frame is frames[0] else "current"
        ranked = frame.filter(item=item).sort("value", descending=best_first, maintain_order=True)
        # Not the extreme, which may be a fluke, but one from the end that the shift is about.
        _, output, score = ranked.row(ranked.height // 8)
        yield ShiftExample(side=side, assertion=assertion, score=score, output=output)
