"""What moved between two runs, and what that is probably owed to."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from shiftmap.core.options import ALPHA
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.modes import OTHER
from shiftmap.evaluation.sections.result import (
    BaselineComparison,
    Cause,
    Diagnosis,
    Example,
    Mode,
    Side,
)
from shiftmap.evaluation.sections.words import errors_words, mode_words, shift_words
from shiftmap.readers.assemble import IDS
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
    before: Run, after: Run, comparison: BaselineComparison, modes: Sequence[Mode]
) -> Diagnosis:
    """`comparison.assertions` has the clearest shift first."""
    shifts = [it for it in comparison.assertions if it.significant]
    moved = [errors_words(comparison.error_rate)] if comparison.error_rate.rose else []
    moved += map(shift_words, shifts)

    def size(mode: Mode) -> float:
        return abs(mode.share - (mode.baseline_share or 0))

    telling = [it for it in modes if it.change not in (None, "steady") and it.label != OTHER]
    telling = sorted((it for it in telling if size(it) >= _TELLING_SHARE), key=size, reverse=True)
    # Among varied wordings, chance alone makes some come and go.
    telling = [it for it in telling if (it.p_value or 0) < ALPHA] or telling[:1]
    moved += map(mode_words, telling[:_MOST_MODES])
    causes = list(causes_between(before, after))
    differences = "; ".join(it.summary for it in causes)
    probable = f"Probable cause: {differences}." if causes else _NOTHING_DIFFERS
    if [it.what for it in causes] == ["commit"]:
        probable += " Nothing else differs, so it is that code or the provider."
    fell = comparison.direction != "improvement"
    return Diagnosis(
        summary=" ".join([*moved, probable]),
        moved=moved,
        probable_cause=probable,
        causes=causes,
        examples=list(_examples(before, after, shifts[0].name, fell)) if shifts else [],
    )


def causes_between(before: Run, after: Run) -> Iterator[Cause]:
    """The likeliest first."""
    old, new = before.info, after.info
    inputs = [
        dict(run.trials.select("item", "input").drop_nulls().rows()) for run in (before, after)
    ]
    changed = [
        (inputs[0][it], text) for it, text in inputs[1].items() if inputs[0].get(it, text) != text
    ]
    if changed:
        which = "the prompt" if len(inputs[1]) == 1 else count(len(changed), "prompt")
        diff = "\n\n".join(_diff(*texts) for texts in changed[:_MOST_DIFFS])
        yield Cause(what="prompt", summary=f"{which} changed", diff=diff)
    if old.system != new.system:
        diff = _diff(old.system or "", new.system or "")
        yield Cause(what="system", summary="the system prompt changed", diff=diff)
    served = [sorted(run.trials["served_model"].drop_nulls().unique()) for run in (before, after)]
    if old.target and new.target and old.target != new.target:
        yield Cause(what="model", summary=f"the model changed from {old.target} to {new.target}")
    elif all(served) and served[0] != served[1]:
        summary = f"the provider served {listing(served[1])} in place of {listing(served[0])}"
        yield Cause(what="served_model", summary=summary)
    settings = [
        f"{key} changed from {old.settings.get(key, 'unset')} to {new.settings.get(key, 'unset')}"
        for key in {**old.settings, **new.settings}
        if old.settings.get(key) != new.settings.get(key)
        and key not in (NAME_SETTING, IDS, "label")
    ]
    if settings:
        yield Cause(what="settings", summary=", ".join(settings))
    if old.commit and new.commit and old.commit != new.commit:
        summary = f"the code changed (git diff {old.commit[:10]} {new.commit[:10]})"
        yield Cause(what="commit", summary=summary)


def _diff(old: str, new: str) -> str:
    lines = list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=2))[3:]
    return "\n".join(lines[:_MOST_DIFF_LINES] + ["…"] * (len(lines) > _MOST_DIFF_LINES))


def _examples(before: Run, after: Run, assertion: str, fell: bool) -> Iterator[Example]:
    """Of the prompt that moved most: an output as it was, and one as it has become."""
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
    sides: tuple[Side, Side] = ("baseline", "current")
    for side, frame, best_first in zip(sides, frames, (fell, not fell), strict=True):
        ranked = frame.filter(item=item).sort("value", descending=best_first, maintain_order=True)
        # Not the extreme, which may be a fluke, but one from the end that the shift is about.
        _, output, score = ranked.row(ranked.height // 8)
        yield Example(side=side, assertion=assertion, score=score, output=output)
