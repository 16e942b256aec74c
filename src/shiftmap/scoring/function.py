"""A user's own function as the metric."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.schema import SCORES, Flag

ARGUMENTS = ("output", "expected", "input")

_Score = tuple[float | None, bool | None, str | None, str | None]  # as SCORES


def call_each(function: Callable[..., Any], rows: pl.DataFrame) -> pl.DataFrame:
    """`SCORES` for each row of `ARGUMENTS`, with an `answer` only to say why a call failed."""
    by_position, by_name = _arguments(function)

    def one(row: dict[str, str | None]) -> _Score:
        if row["output"] is None:
            return None, None, None, None
        try:
            result = function(*(row[key] for key in by_position), **{k: row[k] for k in by_name})
            return _as_score(_awaited(result) if inspect.iscoroutine(result) else result)
        except Exception as cause:
            if row["expected"] is None and "expected" in (*by_position, *by_name):
                return None, None, None, Flag.NO_EXPECTED.value
            return None, None, f"{type(cause).__name__}: {cause}"[:100], Flag.SCORER_FAILED.value

    return pl.DataFrame(list(map(one, rows.iter_rows(named=True))), SCORES, orient="row")


def _as_score(result: Any) -> _Score:
    if hasattr(result, "item"):  # NumPy's scalars
        result = result.item()
    if isinstance(result, bool):
        return float(result), result, None, None
    if not hasattr(result, "__float__") or not math.isfinite(result):
        raise ValueError(f"expected a bool or a finite number, got {result!r}")
    return float(result), None, None, None


def _awaited(coroutine: Any) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:  # this thread may be running a loop already
        return pool.submit(asyncio.run, coroutine).result()


def _arguments(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """What to pass by position and by name. Other names take what is left, in order."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-ins have no signature
        return list(ARGUMENTS[:2]), []
    spare = [name for name in ARGUMENTS if name not in {each.name for each in parameters}]
    by_position, by_name = [], []
    for each in parameters:
        if each.kind is each.VAR_POSITIONAL:
            by_position += [name for name in spare if name != "input"]
            spare = []
        elif each.kind is each.VAR_KEYWORD:
            by_name += spare
        elif each.name in ARGUMENTS:
            by_keyword = each.kind is each.KEYWORD_ONLY or each.default is not each.empty
            keyword_allowed = each.kind is not each.POSITIONAL_ONLY
            (by_name if by_keyword and keyword_allowed else by_position).append(each.name)
        elif each.default is each.empty:
            if not spare or each.kind is each.KEYWORD_ONLY:
                raise Error(
                    f"there is nothing to pass for the metric's parameter {each.name!r}",
                    code="invalid_option",
                    fix=f"give it a default, or take only: {', '.join(ARGUMENTS)}",
                )
            by_position.append(spare.pop(0))
    return by_position, by_name
