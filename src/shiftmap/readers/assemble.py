"""The last step of every reader: what it read of each version becomes a run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from shiftmap.core.direction import DIRECTIONS, Way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run, TextOnDisk
from shiftmap.core.schema import FINISHES, FLAG, TRANSCRIPT, TRIALS, Flag
from shiftmap.readers.cells import null_where
from shiftmap.readers.columns import list_names
from shiftmap.readers.tags import name_slices, name_tag_columns

NO_SCORE = "the score is blank"

# Under this key, a run's settings say where its ids came from, if not from the items' own names.
IDS = "ids"
FROM_INPUT, FROM_POSITION = "input", "position"
# Under this key, they say that a table's score was picked by its name, and not by the user.
SCORE_GUESSED = "score_guessed"
# Under this key, they list the scores that are tested although nobody named them. Of a table, these
# are first the columns that are never taken for the main score.
OTHER_SCORES = "other_scores"

# The reason given for a scorer that returned nothing and reported no fault.
DECLINED = "it gave no score"


@dataclass(frozen=True)
class RawRun:
    """One version as a table or a log gives it. Every series has a value for each trial."""

    info: Provenance  # without settings, which are made of the three fields after `scores`
    trials: pl.DataFrame  # item, repeat, and whatever else of `TRIALS` and `TRANSCRIPT` is known
    tags: Mapping[str, pl.Series]
    scores: Mapping[str, pl.Series]
    id_origin: str | None  # FROM_INPUT or FROM_POSITION, unless the items have names of their own
    directions: Mapping[str, Way]  # which way a score is good, where the source settles that
    is_score_guessed: bool = False
    text: TextOnDisk | None = None
    # A log also says why an answer has no score: its scorer failed, or it was left out on purpose.
    scorer_errors: Mapping[str, pl.Series] = field(default_factory=dict)
    excluded: pl.Series | None = None
    other_scores: Sequence[str] = ()


def build_runs(raw_runs: Sequence[RawRun], policy: Policy) -> list[Run]:
    """Finish raw runs. A score is pass or fail if it is only ever 0 or 1 in all of them."""
    graded = {
        name
        for raw in raw_runs
        for name, values in raw.scores.items()
        if policy.scale not in (None, (0, 1)) or not ((values == 0) | (values == 1)).all()
    }
    return [_build_run(raw, graded, policy) for raw in raw_runs]


def find_failed(trials: pl.DataFrame) -> pl.Series:
    """Mark the trials whose call failed."""
    if "error" in trials.columns:
        return trials["error"].is_not_null()
    return pl.repeat(False, trials.height, eager=True)


def clear_failed_outputs(trials: pl.DataFrame, failed: pl.Series) -> pl.DataFrame:
    """Make the output null for a failed call and for no other, where a missing one is ''."""
    if "output" not in trials.columns:
        return trials
    return trials.with_columns(null_where(failed, trials["output"].fill_null("")))


def unknown_scorer(wanted: str, names: Sequence[str], place: str) -> Error:
    """Make the error for a `--scorer` that a table or a log has no scores of."""
    return Error(
        f"there are no scores called {wanted!r}",
        code="unknown_scorer",
        place=place,
        found=list_names(names) or "no scores at all",
        fix="give --scorer one of these" if names else "leave out --scorer, or use --metric",
    )


def exclude_declined(runs: Sequence[Run]) -> list[Run]:
    """Exclude the items that the scorer declined in every version, since it is not meant for them.

    What it declined in only some may be just their worst answers, and so stays its failure.
    """
    frames = [run.scores[run.info.scorer or ""] for run in runs]
    if not all("flag" in frame.columns and frame["flag"].count() for frame in frames):
        return list(runs)
    is_declined = pl.col("flag").eq_missing(Flag.SCORER_FAILED.value) & (
        pl.col("answer").eq_missing(DECLINED)
    )
    trials = [
        frame.with_columns(run.trials["item"]) for run, frame in zip(runs, frames, strict=True)
    ]
    by_item = pl.concat(rows.select("item", declined=is_declined) for rows in trials)
    items = by_item.group_by("item").agg(pl.col("declined").all()).filter("declined")["item"]
    left_out = pl.col("item").is_in(items.implode())
    changes = {
        "flag": pl.when(left_out).then(pl.lit(Flag.EXCLUDED.value, FLAG)).otherwise("flag"),
        "answer": pl.when(~left_out).then("answer"),
    }
    return [
        replace(
            run,
            scores={**run.scores, run.info.scorer or "": rows.with_columns(**changes).drop("item")},
        )
        for run, rows in zip(runs, trials, strict=True)
    ]


def _build_run(raw: RawRun, graded: Collection[str], policy: Policy) -> Run:
    failed = find_failed(raw.trials)
    trials = clear_failed_outputs(raw.trials, failed)
    if "finish" in trials.columns:
        finish = pl.col("finish").str.to_lowercase()
        trials = trials.with_columns(finish.replace_strict(FINISHES, default=None))
    # A literal takes no memory until its column is looked at, so these two are left alone.
    error = pl.col("error") if "error" in trials.columns else pl.lit(None, pl.String)
    trials = trials.with_columns(variant=pl.lit(""), error=error)
    trials = trials.select(name for name in (*TRIALS, *TRANSCRIPT) if name in trials.columns)
    trials = trials.with_columns(**name_tag_columns(raw.tags, policy))
    settings = {DIRECTIONS: raw.directions, SCORE_GUESSED: raw.is_score_guessed, IDS: raw.id_origin}
    settings[OTHER_SCORES] = list(raw.other_scores)
    info = replace(
        raw.info,
        settings={key: value for key, value in settings.items() if value},
        slice_by=name_slices(raw.info.slice_by, raw.tags, policy),
    )
    scores = {name: _build_scores(raw, name, failed, name in graded) for name in raw.scores}
    return Run(info, trials, scores, raw.text)


def _build_scores(raw: RawRun, name: str, failed: pl.Series, is_graded: bool) -> pl.DataFrame:
    values = null_where(failed, raw.scores[name])
    scores = values.to_frame("value").with_columns(
        passed=pl.lit(None, pl.Boolean) if is_graded else values == 1,
        answer=pl.lit(None, pl.String),
        flag=pl.lit(None, FLAG),
    )
    if raw.excluded is None or name not in raw.scorer_errors:
        return scores
    excluded = raw.excluded & values.is_null() & ~failed
    scorer_failed = raw.scorer_errors[name].is_not_null() & ~excluded & ~failed
    flag = pl.when(excluded).then(pl.lit(Flag.EXCLUDED.value, FLAG))
    return scores.with_columns(
        flag=flag.when(scorer_failed).then(pl.lit(Flag.SCORER_FAILED.value, FLAG)),
        answer=pl.when(scorer_failed).then(raw.scorer_errors[name]),
    )
