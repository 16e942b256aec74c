"""The last step of every reader: one version's rows become a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Provenance, Run, TextOnDisk
from shiftmap.core.schema import FLAG, TAG_PREFIX, TRIALS
from shiftmap.readers.files.table import ROW
from shiftmap.readers.tables.cells import is_blank, null_where
from shiftmap.readers.tables.columns import listed
from shiftmap.readers.tables.wrapped import FIRST_CELLS, UnwrappedText, find_unwrappers, unwrap

NO_SCORE = "the score is blank"

# Under this key, a run's settings say where its ids came from, if not from the items' own names.
IDS = "ids"
FROM_INPUT, FROM_POSITION = "input", "position"
# Under this key, they say that a table's score was picked by its name, and not by the user.
SCORE_GUESSED = "score_guessed"

_FINISHES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "tool_calls", "tool_use"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety"), "filtered"),
    "refusal": "refusal",
}


def unknown_scorer(wanted: str, names: Sequence[str], place: str) -> Error:
    return Error(
        f"there are no scores called {wanted!r}",
        code="unknown_scorer",
        place=place,
        found=listed(names) or "no scores at all",
        fix="give --scorer one of these" if names else "leave out --scorer, or use --metric",
    )


def is_pass_fail(columns: Iterable[pl.Series], policy: Policy) -> bool:
    only_marks = (((values == 0) | (values == 1)).all() for values in columns)
    return policy.scale in (None, (0, 1)) and all(only_marks)


def assemble(
    info: Provenance,
    trials: pl.DataFrame,
    scores: Mapping[str, pl.Series],
    pass_fail: Sequence[str],
    policy: Policy,
    scan: Callable[[pl.Series, pl.Series], TextOnDisk] | None = None,
) -> Run:
    """`trials` has item, repeat and what else is known; `pass_fail` names the ungraded scores."""
    # A literal takes no memory until its column is looked at, so these two are left alone.
    has_errors = "error" in trials.columns
    failed = (
        trials["error"].is_not_null() if has_errors else pl.repeat(False, len(trials), eager=True)
    )
    trials = trials.with_columns(
        variant=pl.lit(""), error=pl.col("error") if has_errors else pl.lit(None, pl.String)
    )
    # With a metric to apply, a missing score fails nothing that has an output to score.
    if info.scorer is not None and scores[info.scorer].has_nulls():
        unscored = scores[info.scorer].is_null()
        if policy.metric is not None and "output" in trials.columns:
            unscored &= is_blank(trials["output"])
        trials = trials.with_columns(
            pl.col("error").fill_null(pl.when(unscored).then(pl.lit(NO_SCORE)))
        )
        failed |= unscored
    if "finish" in trials.columns:
        finish = pl.col("finish").str.to_lowercase()
        trials = trials.with_columns(finish.replace_strict(_FINISHES, default=None))
    text = scan(trials[ROW].rechunk(), failed) if scan else None
    if text is not None:
        trials = trials.drop(text.names, strict=False)
        first = text.at(pl.int_range(min(trials.height, FIRST_CELLS), eager=True))
        if unwrappers := find_unwrappers(first, policy):
            text = UnwrappedText(text, unwrappers)
    elif ROW in trials.columns:  # a table; a log's reader knows how its tool writes text
        trials = unwrap(trials, find_unwrappers(trials, policy))
    if "output" in trials.columns:
        trials = trials.with_columns(null_where(failed, trials["output"].fill_null("")))
    ordered = [name for name in TRIALS if name in trials.columns]
    ordered += [name for name in trials.columns if name.startswith(TAG_PREFIX)]
    frames = {
        name: _scores(null_where(failed, values), name in pass_fail)
        for name, values in scores.items()
    }
    trials = trials.select(pl.selectors.by_index([trials.get_column_index(n) for n in ordered]))
    return Run(info, trials, frames, text)


def _scores(values: pl.Series, is_pass_fail: bool) -> pl.DataFrame:
    return values.to_frame("value").with_columns(
        passed=values == 1 if is_pass_fail else pl.lit(None, pl.Boolean),
        answer=pl.lit(None, pl.String),
        flag=pl.lit(None, FLAG),
    )
