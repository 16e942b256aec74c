"""How to read, score and judge. One frozen value carries the options from front end to analysis."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypedDict

from shiftmap.core.errors import Error

METRICS = ("auto", "exact", "normalized", "contains", "numeric", "regex")
DEFAULT_MARGIN_POINTS = 3.0
ALPHA = 0.05  # two-sided

Metric = str | Callable[..., Any]


class Options(TypedDict, total=False):
    """The fields of `Policy`, for functions that also take them as keywords."""

    columns: Mapping[str, str] | None
    a: str | None
    b: str | None
    metric: Metric | None
    scorer: str | None
    tolerance: float
    extract: str | None
    field: str | None
    scale: tuple[float, float] | None
    lower_is_better: bool | None
    by: Sequence[str]
    margin: float | None
    gate: bool
    require: Sequence[str]
    max_listed: int
    behaviour: bool
    seed: int


@dataclass(frozen=True)
class Policy:
    # Reading
    columns: Mapping[str, str] | None = None  # our name to the file's, such as output_b to new
    a: str | None = None  # the versions to take from a file that holds several
    b: str | None = None
    # Scoring
    metric: Metric | None = None  # None: the source's own scores if it has any, else "auto"
    scorer: str | None = None  # which of the source's own scores
    tolerance: float = 0.01
    extract: str | None = None
    field: str | None = None
    scale: tuple[float, float] | None = None
    lower_is_better: bool | None = None  # None: as the score's name says, else higher
    # Judging
    by: Sequence[str] = ()
    margin: float | None = None  # points; None is the default, under which any real drop fails
    gate: bool = False
    require: Sequence[str] = ()
    max_listed: int = 50
    behaviour: bool = True  # also test what moved besides the score
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("by", "require"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if self.margin is not None and not 0 <= self.margin < 100:
            raise _bad_option("margin", self.margin, "give points from 0 to under 100, such as 3")
        if not 0 <= self.tolerance < math.inf:
            raise _bad_option("tolerance", self.tolerance, "give a number of 0 or more")
        if self.scale is not None and not -math.inf < self.scale[0] < self.scale[1] < math.inf:
            raise _bad_option("scale", self.scale, "give the lowest score first, such as 1:5")
        if self.max_listed < 0:
            raise _bad_option("max_listed", self.max_listed, "give a count of 0 or more")
        if self.seed < 0:
            raise _bad_option("seed", self.seed, "give a whole number of 0 or more")

    @property
    def margin_share(self) -> float:
        """The margin as a share of the score's range."""
        return (DEFAULT_MARGIN_POINTS if self.margin is None else self.margin) / 100

    @property
    def gating(self) -> bool:
        return self.gate or bool(self.require)

    @property
    def rescores(self) -> bool:
        """Whether it says how to score, so that stored scores will not do."""
        return bool(self.metric or self.extract or self.field or self.given("tolerance"))

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that are not at their defaults."""
        return {it: getattr(self, it) for it in names if getattr(self, it) != getattr(Policy, it)}

    def updated(self, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(self)]
        if unknown := [name for name in options if name not in known]:
            raise Error(
                f"there is no option {unknown[0]!r}",
                code="invalid_option",
                fix=f"use one of: {', '.join(known)}",
            )
        return replace(self, **options)


def _bad_option(name: str, value: object, fix: str) -> Error:
    return Error(f"{name} cannot be {value}", code="invalid_option", fix=fix)
