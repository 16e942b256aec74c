"""How to call models. One frozen value carries the options from front end to runner."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from shiftmap.core.errors import Error

DEFAULT_CONCURRENCY = 16
# Far above any provider's allowance, and below a process's usual limit of open files.
MOST_CONCURRENCY = 1000


@dataclass(frozen=True)
class RunOptions:
    concurrency: int | None = None  # calls in flight, over all targets
    timeout: float = 300.0  # seconds, for one attempt
    retries: int = 6
    max_calls: int | None = None  # of this command: a resumed run starts counting again
    max_cost: float | None = None  # US dollars, likewise
    fresh: bool = False  # start over, although an unfinished run could be resumed
    resume: bool = False  # also resume a bare callable, or an old run that has failed calls
    version: str | None = None
    project: str | None = None
    progress: bool = True  # on stderr
    stop_early: bool = False  # at the verdict
    # Read by whoever makes the plan
    repeats: int | None = None  # None is that plan's default
    quick: bool = False
    constrain: bool = False
    perturb: Sequence[str] = ()
    judge: str | Callable[..., Any] | None = None
    cases: int | None = None
    # Makes simulated models repeat themselves, for demos and tests. Two runs with one seed are
    # copies of each other, not independent samples.
    sample_seed: int | None = None
    # Stored runs that this one is compared with. Resuming one would compare it with itself.
    baselines: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self._check("concurrency", 1, MOST_CONCURRENCY, f"a count from 1 to {MOST_CONCURRENCY}")
        self._check("retries", 0, math.inf, "a count of 0 or more")
        self._check("max_calls", 1, math.inf, "a count of 1 or more")
        self._check("repeats", 1, math.inf, "a count of 1 or more")
        self._check("cases", 1, math.inf, "a count of 1 or more")
        self._check("timeout", math.ulp(0), math.inf, "seconds above 0", float)
        self._check("max_cost", math.ulp(0), math.inf, "US dollars above 0", float)
        if self.fresh and self.resume:
            raise Error("fresh and resume are opposites", code="invalid_option", fix="give one")
        kinds = self.perturb or ()
        object.__setattr__(self, "perturb", (kinds,) if isinstance(kinds, str) else tuple(kinds))
        for name in ("version", "project"):
            given = getattr(self, name)  # an unset variable in a CI script gives ""
            object.__setattr__(self, name, None if given in (None, "") else str(given))

    def _check(self, name: str, low: float, high: float, wanted: str, kind: type = int) -> None:
        given = getattr(self, name)
        kinds: Any = (int, kind)
        if given is not None and not (isinstance(given, kinds) and low <= given <= high):
            raise Error(f"{name} cannot be {given!r}", code="invalid_option", fix=f"give {wanted}")

    def taking(self, options: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """These options updated from keywords, and the keywords that are not ours."""
        ours = {field.name for field in fields(self)}
        taken = {name: value for name, value in options.items() if name in ours}
        return replace(self, **taken), {k: it for k, it in options.items() if k not in ours}
