"""Asking a judge about outputs, and paying for each only once, in evaluations and scenarios."""

import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import polars as pl

from shiftmap.core.options import RunOptions
from shiftmap.core.run import Run
from shiftmap.core.target import Target, TargetLike
from shiftmap.report.wording import excerpt
from shiftmap.runner.budget import Budget
from shiftmap.runner.judging import ask_judge
from shiftmap.scorers.code_identity import code_digest
from shiftmap.store.evaluations import Evaluations
from shiftmap.targets.python.dependencies import digest_function
from shiftmap.targets.resolve import resolve_target

Keep = Callable[[int, float], None]  # takes a score as it arrives, by the number of its row


@dataclass(frozen=True)
class Judge:
    target: Target
    fingerprint: str
    options: RunOptions
    budget: Budget

    def identity(self, question: str) -> str:
        """Changes whenever the verdicts could."""
        whom = json.dumps([self.fingerprint, question])
        return f"{self.target.info.name} {hashlib.sha256(whom.encode()).hexdigest()[:16]}"

    def charge(self, runs: Sequence[Run]) -> None:
        """`max_cost` is for the answers and their judging together."""
        self.budget.spend(sum(float(run.trials["cost"].sum()) for run in runs))

    async def ask(
        self,
        questions: Sequence[str],
        read: Callable[[int, str], float | None],
        keep: Keep,
        wanted: str,
    ) -> str | None:
        """Keep what `read` finds in each verdict. Gives why any is missing."""
        unread = []

        def heard(row: int, verdict: str) -> None:
            if (value := read(row, verdict)) is None:
                unread.append(f"the judge gave no {wanted}: {excerpt(verdict, 120)!r}")
            else:
                keep(row, value)

        failure = await ask_judge(self.target, questions, self.options, self.budget, heard)
        return failure or next(iter(unread), None)


@asynccontextmanager
async def ready_judge(given: TargetLike, options: RunOptions) -> AsyncIterator[Judge]:
    """A missing key is raised here, before any answer is paid for."""
    target = resolve_target(given)
    budget = Budget([target], options.updated(max_calls=None))
    async with target:
        fingerprint = target.info.fingerprint or code_digest(given)
        if getattr(target, "entry", None):  # a Python file, whose kept verdicts depend on its code
            fingerprint += digest_function(target.info.name)
        yield Judge(target, fingerprint, options, budget)


async def scored_once(
    definition: str,
    subjects: Sequence[object],
    scoring: Callable[[list[int], Keep], Awaitable[str | None]],
    memory: Evaluations | None,
    known: Sequence[float | None] = (),
) -> tuple[pl.Series, str | None]:
    """A score for each subject, and why any is missing.

    `scoring` is given the places of the distinct subjects that are neither `known` nor in `memory`.
    """
    digests = [hashlib.sha256(repr((definition, it)).encode()).hexdigest() for it in subjects]
    values = memory.store.judgements(list(set(digests))) if memory else {}
    values |= {key: it for key, it in zip(digests, known, strict=False) if it is not None}
    wanted = {key: row for row, key in enumerate(digests) if key not in values}
    keys = list(wanted)

    def keep(row: int, value: float) -> None:
        values[keys[row]] = value
        if memory:  # at once, so that Ctrl-C loses none that was paid for
            memory.store.keep_judgements({keys[row]: value})

    problem = await scoring(list(wanted.values()), keep) if wanted else None
    return pl.Series([values.get(key) for key in digests], dtype=pl.Float64), problem
