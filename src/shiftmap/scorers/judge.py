"""Putting questions to a judge model, with the retries and limits of any other call."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence

from shiftmap.core.messages import Message
from shiftmap.core.options import RunOptions
from shiftmap.core.target import Request, TargetLike
from shiftmap.report.wording import excerpt
from shiftmap.runner.budget import Budget
from shiftmap.runner.caller import TargetCaller, choose_concurrency
from shiftmap.runner.calls import Call, CallOutcome
from shiftmap.runner.loop import Loop, Watcher
from shiftmap.scorers.code_identity import code_digest
from shiftmap.targets.python.dependencies import digest_function
from shiftmap.targets.resolve import resolve_target


class Judge:
    def __init__(self, given: TargetLike, options: RunOptions) -> None:
        self.target = resolve_target(given)
        self.budget = Budget([self.target], options.updated(max_calls=None))
        self._options = options
        self._fingerprint = self.target.info.fingerprint or code_digest(given)
        if getattr(self.target, "entry", None):  # a Python file, whose code decides its verdicts
            self._fingerprint += digest_function(self.target.info.name)

    def identity(self, question: str) -> str:
        """A name for this judge and question that changes whenever the verdicts could."""
        digest = hashlib.sha256(json.dumps([self._fingerprint, question]).encode()).hexdigest()
        return f"{self.target.info.name} {digest[:16]}"

    async def ask(
        self,
        questions: Sequence[str],
        read: Callable[[int, str], float | None],
        keep: Callable[[int, float], None],
        wanted: str,
    ) -> str | None:
        """Keep what `read` finds in each reply as it arrives, and return why any is missing.

        `wanted` names what a reply should hold, for the message about one that does not.
        """
        failures: list[str] = []
        unread: list[str] = []

        class ReplyReader(Watcher):
            def ended(self, call: Call, outcome: CallOutcome) -> None:
                number, reply = call.request.sample, outcome.reply
                if reply is None:
                    failures.append(f"a call to the judge failed: {outcome.error}")
                elif (value := read(number, reply.text)) is None:
                    unread.append(f"the judge gave no {wanted}: {excerpt(reply.text, 120)!r}")
                else:
                    keep(number, value)

        # One user message each, because a judge that is a Python function may see nothing else.
        calls = (
            Call(0, {}, Request((Message(role="user", content=question),), sample=number))
            for number, question in enumerate(questions)
        )
        async with self.target:
            callers = [TargetCaller(self.target, self._options)]
            loop = Loop(
                callers, [ReplyReader(), self.budget], choose_concurrency(callers, self._options)
            )
            stop = await loop.run(calls)
        if stop == "max_cost":
            return "the judge reached --max-cost, which covers all the run's answers too: raise it"
        return next(iter(failures + unread), None)


def quote_for_judge(text: str) -> str:
    """Write text as a JSON string, so that nothing in it can end a delimiter or start a line."""
    literal = json.dumps(text, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda match: json.dumps(match[0])[1:-1], literal)
