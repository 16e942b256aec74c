"""What scorers may use beside the trials: the store, the judge, and an event loop."""

import hashlib
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from shiftmap.core.errors import Error
from shiftmap.core.options import RunOptions
from shiftmap.core.run import Run

if TYPE_CHECKING:  # none is imported for a comparison of files, which would wait for them
    import asyncio

    from shiftmap.core.target import TargetLike
    from shiftmap.report.dry_run import DryRun
    from shiftmap.report.report import Report
    from shiftmap.scorers.judge import Judge, Judgement, Questions
    from shiftmap.store.store import Store

T = TypeVar("T")
KeepScore = Callable[[int, float], None]  # takes a score as it arrives, by the number of its row


@dataclass(eq=False)
class ScoringContext:
    """One command's means of scoring.

    Scorers are ordinary blocking code. One with async work hands it to `wait_for`.
    """

    store: "Store | None" = None
    judge_target: "TargetLike | None" = None
    calling: RunOptions = field(default_factory=RunOptions)
    columns: Mapping[str, str] | None = None  # the user's word on a file's columns
    # `Plan.renamed`. It is None in an evaluation, where a criterion is no template over columns.
    renamed: Mapping[str, str] | None = None
    may_spend: bool = True  # if not, only stored scores stand for those that cost money
    is_fitted: bool = False  # the scorers know the whole runs, of which they are given parts
    values_only: bool = False  # nobody reads the answers or flags, so they may be left out
    # Why a scorer first failed, by its name.
    problems: dict[str, str] = field(default_factory=dict)
    is_cancelled: bool = False
    _loop: "asyncio.AbstractEventLoop | None" = None
    _loop_thread: threading.Thread | None = None
    _tasks: "set[asyncio.Task[Any]]" = field(default_factory=set)

    @cached_property
    def judge(self) -> "Judge":
        from shiftmap.scorers.judge import Judge

        if self.judge_target is None:
            fix = "give --judge openai:MODEL, or any other target"
            raise Error("a scorer needs a judge, and there is none", code="missing_judge", fix=fix)
        return Judge(self.judge_target, self.calling, self.store)

    @property
    def judge_in_use(self) -> "Judge | None":
        """The judge, if any prepared scorer has asked for it."""
        return vars(self).get("judge")

    def ask_judge(
        self, name: str, questions: "Questions", subjects: Sequence[Any]
    ) -> "list[Judgement]":
        """Give the judge's verdict on each subject, paying only for those that the store lacks.

        `name` is the score's, under which its first problem is noted.
        """
        digests = [_digest(questions.definition, subject) for subject in subjects]
        found = self.judge.recall(set(digests))
        pairs = zip(digests, subjects, strict=True)
        if wanted := {digest: subject for digest, subject in pairs if digest not in found}:
            found |= self.wait_for(self.judge.ask(questions, wanted))
        for value, reason in found.values():
            if value is None:
                self.problems.setdefault(name, reason or "")
        return [found[digest] for digest in digests]

    def with_judges_notices(self, runs: Sequence[Run]) -> list[Run]:
        """Mark runs whose judging failed or was cut short. The latter give no verdict."""
        judge = self.judge_in_use
        notices = [*judge.warn_unfinished(), *judge.warn_of_failures()] if judge else []
        return [run.with_notices(*notices) for run in runs]

    def with_judges_estimate(self, dry_run: "DryRun") -> "DryRun":
        """Add to a dry run the calls that the judge would get, and its first question."""
        if not (judge := self.judge_in_use):
            return dry_run
        estimate, samples = judge.estimate()
        additions = {"runs": [*dry_run.runs, estimate], "samples": [*dry_run.samples, *samples]}
        return dry_run.model_copy(update=additions)

    def with_judges_use(self, report: "Report") -> "Report":
        """Add to a report the judge's name, calls and cost."""
        if judge := self.judge_in_use:
            report.result = report.result.model_copy(update={"judge": judge.describe_use()})
        return report

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Do work that scores, while the running loop stays free for what that work waits for.

        Async scorers then share the targets' loop, as a client or a lock that both use must.
        """
        import asyncio

        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.current_thread()
        try:
            return await asyncio.to_thread(work)
        except asyncio.CancelledError:
            self.is_cancelled = True
            for task in self._tasks:
                task.cancel()
            if self._tasks:  # a judge's calls in flight are paid for, and still to be kept
                await asyncio.wait(self._tasks)
            raise

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the command's loop, and block until it ends."""
        import asyncio

        async def tracked() -> T:
            task = asyncio.current_task()
            assert task is not None
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return await work

        if self.is_cancelled:
            work.close()
            raise asyncio.CancelledError
        # A loop cannot run the work while its own thread waits here.
        loop = None if threading.current_thread() is self._loop_thread else self._loop
        running = asyncio.run_coroutine_threadsafe(tracked(), loop or _background_loop())
        try:
            return running.result()
        finally:
            running.cancel()

    def score_once_each(
        self,
        definition: str,
        subjects: Sequence[object],
        score: Callable[[list[int], KeepScore], None],
    ) -> list[float | None]:
        """Give each subject a score, paying only for those that the store has never seen.

        `score` is given the places of the distinct new subjects, and a function that keeps a score.
        """
        digests = [_digest(definition, subject) for subject in subjects]
        stored = self.store.judgements(list(set(digests))) if self.store else {}
        values = {digest: value for digest, (value, _) in stored.items()}
        wanted = {digest: row for row, digest in enumerate(digests) if digest not in values}
        wanted_digests = list(wanted)

        def keep(number: int, value: float) -> None:
            values[wanted_digests[number]] = value
            if self.store:  # at once, so that Ctrl-C loses none that was paid for
                self.store.keep_judgements([{"digest": wanted_digests[number], "value": value}])

        if wanted:
            score(list(wanted.values()), keep)
        return [values.get(digest) for digest in digests]

    def keep_judgements(self, subject: object, by_definition: Mapping[str, float | None]) -> None:
        """Keep several scorers' scores of one subject, for `score_once_each` to find."""
        scores = [
            {"digest": _digest(definition, subject), "value": value}
            for definition, value in by_definition.items()
            if value is not None
        ]
        if self.store:
            self.store.keep_judgements(scores)


def _digest(definition: str, subject: object) -> str:
    return hashlib.sha256(repr((definition, subject)).encode()).hexdigest()


@cache
def _background_loop() -> "asyncio.AbstractEventLoop":
    """The loop for commands that have none. It is one, since a client is tied to its loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="shiftmap-scoring", daemon=True).start()
    return loop
