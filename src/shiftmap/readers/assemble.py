"""The last step of every reader: one version's rows become a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import FLAG, TAG_PREFIX, TRIALS, tag_column, tag_names, with_missing
from shiftmap.readers.cells import is_blank
from shiftmap.readers.columns import find, listed

NO_SCORE = "the score is blank"
# The code of the notice that a run's own scores check nothing.
NO_ASSERTIONS = "no_assertions"
# Each slice that is tested unasked takes a little power from the others.
MOST_SLICES = 100

# Under this key, a run's settings say where its ids came from, if not from the items' own names.
IDS = "ids"
FROM_INPUT, FROM_POSITION = "input", "position"

_FINISHES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "tool_calls", "tool_use"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(("content_filter", "safety"), "filtered"),
    "refusal": "refusal",
}


def find_scorer(wanted: str, names: Sequence[str]) -> str | None:
    """By its name or, as for lm-eval's `exact_match,strict-match`, by either part of it."""
    by_part = (name for name in names if find(wanted, name.split(",")))
    return find(wanted, names) or next(by_part, None)


def unknown_scorer(wanted: str, names: Sequence[str], place: str) -> Error:
    return Error(
        f"there are no scores called {wanted!r}",
        code="unknown_scorer",
        place=place,
        found=listed(names) or "no scores at all",
        fix="give --scorer one of these" if names else "leave out --scorer, or use --metric",
    )


def groups_items(values: pl.Series, items: int) -> bool:
    """Whether a tag sorts items into groups, rather than naming each or being the same for all."""
    return 1 < values.drop_nulls().n_unique() <= min(items / 2, MOST_SLICES)


def is_pass_fail(columns: Iterable[pl.Series], policy: Policy) -> bool:
    only_marks = (((values == 0) | (values == 1)).all() for values in columns)
    return policy.scale in (None, (0, 1)) and all(only_marks)


def assemble(
    info: Provenance,
    trials: pl.DataFrame,
    scores: Mapping[str, tuple[pl.Series, pl.Series | None]],
    policy: Policy,
    scan: Callable[[pl.DataFrame], pl.LazyFrame] | None = None,
) -> Run:
    """`trials` has item, repeat and what else is known; `scores` has values and pass marks."""
    trials = with_missing(trials, TRIALS, "error").with_columns(variant=pl.lit(""))
    # With a metric to apply, a missing score fails nothing that has an output to score.
    if info.scorer is not None and scores[info.scorer][0].has_nulls():
        unscored = scores[info.scorer][0].is_null()
        if policy.metric is not None and "output" in trials.columns:
            unscored &= is_blank(trials["output"])
        trials = trials.with_columns(
            pl.col("error").fill_null(pl.when(unscored).then(pl.lit(NO_SCORE)))
        )
    failed = trials["error"].is_not_null()
    if "finish" in trials.columns:
        finish = pl.col("finish").str.to_lowercase()
        trials = trials.with_columns(finish.replace_strict(_FINISHES, default=None))
    text = scan(trials) if scan else None
    if text is not None:
        trials = trials.drop(text.collect_schema().names())
    if "output" in trials.columns:
        trials = trials.with_columns(_unless(failed, trials["output"].fill_null("")))
    trials, slice_by = _with_slices(trials, info.slice_by, policy)
    ordered = [name for name in TRIALS if name in trials.columns]
    ordered += [name for name in trials.columns if name.startswith(TAG_PREFIX)]
    frames = {name: _scores(values, passed, failed) for name, (values, passed) in scores.items()}
    trials = pl.DataFrame([trials[name] for name in ordered])
    return Run(replace(info, slice_by=slice_by), trials, frames, text)


def _unless(failed: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(failed.fill_null(False), None) if failed.any() else values


def _scores(values: pl.Series, passed: pl.Series | None, failed: pl.Series) -> pl.DataFrame:
    values = _unless(failed, values)
    return values.to_frame("value").with_columns(
        passed=pl.lit(None, pl.Boolean) if passed is None else _unless(values.is_null(), passed),
        answer=pl.lit(None, pl.String),
        flag=pl.lit(None, FLAG),
    )


def _with_slices(
    trials: pl.DataFrame, slice_by: Sequence[str], policy: Policy
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Spell each tag that `--by` names as it was typed, and trim the values of all that slice."""
    tags = tag_names(trials)
    typed = {tag: name for name in policy.by if (tag := find(name, tags))}
    sliced = [tag for tag in tags if tag in typed or tag in slice_by]
    trimmed = (trials[tag_column(tag)].str.strip_chars() for tag in sliced)
    trials = trials.with_columns(_unless(values == "", values) for values in trimmed)
    return (
        trials.rename({tag_column(tag): tag_column(name) for tag, name in typed.items()}),
        tuple(typed.get(tag, tag) for tag in slice_by if tag in tags),
    )
