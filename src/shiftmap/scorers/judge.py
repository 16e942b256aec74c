"""Putting questions to a judge model, with the retries and limits of any other call."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from shiftmap.core.messages import Message
from shiftmap.core.options import RunOptions
from shiftmap.core.run import Notice
from shiftmap.core.target import CallError, Request, TargetLike
from shiftmap.report.dry_run import Estimate, Sample
from shiftmap.report.result import JudgeUse
from shiftmap.report.wording import count, excerpt
from shiftmap.runner.budget import USUAL_OUTPUT_TOKENS, Budget
from shiftmap.runner.caller import OUTAGE, TargetCaller, choose_concurrency
from shiftmap.runner.calls import CHARACTERS_PER_TOKEN, Call, CallOutcome
from shiftmap.runner.collect import STOP_CAUSES
from shiftmap.runner.columns import choose_columns
from shiftmap.runner.loop import Admission, Loop, Stop, Watcher
from shiftmap.runner.progress import Progress
from shiftmap.scorers.code_identity import code_digest
from shiftmap.scorers.judging.replies import VerdictForm, read_reason
from shiftmap.store.journal import Journal
from shiftmap.store.store import Store
from shiftmap.targets.python.functions import PythonTarget
from shiftmap.targets.resolve import resolve_target

# A sentence and a score. A dry run says that it was assumed.
VERDICT_TOKENS = 60


class Judgement(NamedTuple):
    """A judge's verdict with its reason or, where the value is None, why there is none."""

    value: float | None
    reason: str | None


@dataclass(frozen=True)
class Questions:
    """One kind of question, to be put about many subjects. A subject is text, or a tuple of it."""

    definition: str  # with a subject, it is what a verdict is stored under: see `Judge.identity`
    write: Callable[[Any], str]  # the question about a subject
    read: Callable[[Any, str], float | None]  # the verdict on a subject, from the judge's reply
    wanted: str  # what a reply should hold, for the message about one that does not
    schema: Mapping[str, Any] | None = None  # what a reply is held to, where a model can be

    @classmethod
    def in_form(cls, definition: str, write: Callable[[Any], str], form: VerdictForm) -> Self:
        """Ask for a JSON verdict. One that the judge only quotes from a subject is not read."""
        return cls(
            definition,
            write,
            lambda subject, reply: form.read(reply, _join_texts(subject)),
            form.wanted,
            form.schema,
        )


def _join_texts(subject: Any) -> str:
    return "\n".join(map(_join_texts, subject)) if isinstance(subject, tuple) else subject or ""


class Judge:
    """One command's judge. It counts its calls and their cost over all that it is asked."""

    def __init__(self, given: TargetLike, options: RunOptions, store: Store | None) -> None:
        self.target = resolve_target(given)
        self.budget = Budget([self.target], options)
        self.stop: Stop | None = None  # once set, nothing more is asked
        self._options, self._store = options, store
        info = self.target.info
        if isinstance(self.target, PythonTarget):
            info = self.target.describe_by_code()
        self._name, self._fingerprint = info.name, info.fingerprint or code_digest(given)
        self._tally = _JudgeTally()

    def identity(self, question: str) -> str:
        """A name for this judge and question that changes whenever the verdicts could."""
        digest = hashlib.sha256(json.dumps([self._fingerprint, question]).encode()).hexdigest()
        return f"{self._name} {digest[:16]}"

    def recall(self, digests: Iterable[str]) -> dict[str, Judgement]:
        """Find the verdicts that the store has."""
        stored = self._store.judgements(list(digests)) if self._store else {}
        self._tally.reused |= stored.keys() - self._tally.paid
        return {digest: Judgement(*verdict) for digest, verdict in stored.items()}

    async def ask(self, questions: Questions, subjects: Mapping[str, Any]) -> dict[str, Judgement]:
        """Ask about each subject, and store each verdict under its digest as it arrives.

        A dry run only counts the questions.
        """
        reader = _VerdictReader(questions, subjects, self._tally)
        if self._options.dry_run:
            for digest, subject in subjects.items():
                self._tally.plan(digest, questions.write(subject))
        elif not self.stop:
            self.stop = await self._call(reader)
        why = f"the judge was not asked, as {STOP_CAUSES.get(self.stop, 'this is a dry run')}"
        unasked = subjects.keys() - reader.found.keys()
        self._tally.unasked |= unasked
        return reader.found | dict.fromkeys(unasked, Judgement(None, why))

    async def _call(self, reader: "_VerdictReader") -> Stop | None:
        # One user message each, because a judge that is a Python function may see nothing else.
        write, schema = reader.questions.write, reader.questions.schema
        # The first are spread out, so that a block of rows that it refuses is not an outage.
        numbered, step = list(enumerate(reader.subjects.items())), len(reader.subjects) // OUTAGE
        numbered.sort(key=lambda entry: step > 1 and entry[0] % step > 0)
        calls = (
            Call(0, {"digest": digest}, Request((message,), schema=schema, sample=row))
            for row, (digest, subject) in numbered
            for message in [Message(role="user", content=write(subject))]
        )
        async with self.target:
            choose_columns(self.target, None)
            with ExitStack() as stack:
                if self._store:
                    self._store.check_writable()
                    journal = Journal(self._store.database, self._store.keep_judgements)
                    reader.journal = stack.enter_context(journal)
                progress = stack.enter_context(Progress(shown=self._options.progress))
                progress.total = len(reader.subjects)
                callers = [_JudgeCaller(self.target, self._options)]
                concurrency = choose_concurrency(callers, self._options)
                return await Loop(callers, [reader, self.budget, progress], concurrency).run(calls)

    def warn_unfinished(self) -> list[Notice]:
        """Say so if a limit or an outage left questions unasked. Such scores pass no gate."""
        if not self.stop:
            return []
        tally = self._tally
        message = (
            f"the judging is unfinished, as {STOP_CAUSES[self.stop]}:"
            f" {count(len(tally.unasked), 'question')} left. The same command goes on from there."
        )
        if self.stop == "outage":
            message += f" The last problem: {tally.problem}"
        return [Notice("judging_unfinished", message)]

    def warn_of_failures(self) -> list[Notice]:
        """Say why a verdict is missing, since asking again may only fail in the same way."""
        problem = None if self.stop == "outage" else self._tally.problem
        return [Notice("judge_failed", f"The judge's last problem: {problem}")] if problem else []

    def describe_use(self) -> JudgeUse:
        tally = self._tally
        return JudgeUse(
            name=self.target.info.label,
            simulated=self.target.info.simulated,
            calls=tally.calls,
            failed=tally.calls - len(tally.paid),
            reused=len(tally.reused),
            cost=tally.cost,
        )

    @contextmanager
    def expecting(self, questions: int) -> Iterator[None]:
        """Take what a dry run counts here as samples of this many questions on answers to come."""
        tally = self._tally
        known, tally.planned = tally.planned, {}
        yield
        lengths, tally.planned = tally.planned.values(), known
        tally.expected += questions
        answer = USUAL_OUTPUT_TOKENS * CHARACTERS_PER_TOKEN
        tally.expected_length += questions * (sum(lengths) / max(len(lengths), 1) + answer)

    def estimate(self) -> tuple[Estimate, list[Sample]]:
        """Price the questions that a dry run counted, and give the first of them."""
        info, tally = self.target.info, self._tally
        calls, label = len(tally.planned) + tally.expected, f"judge: {info.label}"
        length = sum(tally.planned.values()) + tally.expected_length
        sent = math.ceil(length / max(calls, 1) / CHARACTERS_PER_TOKEN)
        received = info.settings.get("max_tokens") or VERDICT_TOKENS
        price = self.target.price(sent, received) if calls else 0
        estimate = Estimate(
            target=info.name,
            label=label,
            simulated=info.simulated,
            items=calls + len(self._tally.reused),
            calls=calls,
            input_tokens=calls * sent,
            output_tokens=calls * received,
            cost=None if price is None else calls * price,
        )
        first = self._tally.first_question
        return estimate, [Sample(label=label, system=None, input=first)] if first else []


class _JudgeCaller(TargetCaller):
    """Does without the schema for a model that refuses one. A refusal is free."""

    _takes_schema = True

    async def _attempt(self, request: Request) -> CallOutcome:
        if request.schema and self._takes_schema:
            try:
                return await super()._attempt(request)
            except CallError as error:
                if not str(error).startswith(("HTTP 400", "HTTP 422")):
                    raise
        outcome = await super()._attempt(replace(request, schema=None))
        self._takes_schema = False
        return outcome


@dataclass
class _JudgeTally:
    """What one command has asked of its judge. The sets hold digests."""

    calls: int = 0
    cost: float | None = 0.0  # None once a reply's is unknown
    problem: str | None = None
    paid: set[str] = field(default_factory=set)
    reused: set[str] = field(default_factory=set)
    unasked: set[str] = field(default_factory=set)
    planned: dict[str, int] = field(default_factory=dict)  # the length of each question
    expected: int = 0  # questions on answers that a dry run does not have
    expected_length: float = 0
    first_question: str | None = None

    def plan(self, digest: str, question: str) -> None:
        self.planned[digest] = len(question)
        self.first_question = self.first_question or question


class _VerdictReader(Watcher):
    """Reads each reply, and hands its verdict to the journal."""

    def __init__(
        self, questions: Questions, subjects: Mapping[str, Any], tally: _JudgeTally
    ) -> None:
        self.questions, self.subjects, self._tally = questions, subjects, tally
        self.journal: Journal | None = None
        self.found: dict[str, Judgement] = {}

    def admit(self, call: Call) -> Admission:
        tally = self._tally
        # A model that has never given a readable verdict would be paid for every question in vain.
        if tally.calls >= OUTAGE and not (tally.paid or tally.reused):
            return "outage"
        return self.journal.admit() if self.journal else "go"

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        digest, reply, tally = call.trial["digest"], outcome.reply, self._tally
        tally.calls += 1
        if reply and tally.cost is not None:
            tally.cost = None if reply.cost is None else tally.cost + reply.cost
        value = self.questions.read(self.subjects[digest], reply.text) if reply else None
        if reply is None:
            reason = tally.problem = f"a call to the judge failed: {outcome.error}"
        elif reply.finish == "length" and self.questions.schema and "}" not in reply.text[-5:]:
            value = None  # a score of 0.85 may have been cut to 0
            reason = tally.problem = "the judge's reply was cut off; raise its max_tokens"
        elif value is None:
            said = excerpt(reply.text, 120)
            reason = tally.problem = f"the judge gave no {self.questions.wanted}: {said!r}"
        else:
            reason = read_reason(reply.text)
            tally.paid.add(digest)
            if self.journal:
                self.journal.add({"digest": digest, "value": value, "reason": reason})
        self.found[digest] = Judgement(value, reason)
