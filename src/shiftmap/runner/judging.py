"""Putting questions to a judge, with the retries and limits of any other call."""

from collections.abc import Callable, Sequence

from shiftmap.core.options import RunOptions
from shiftmap.core.target import Message, Request, Target
from shiftmap.runner.budget import Budget
from shiftmap.runner.caller import Caller, window
from shiftmap.runner.calls import Call, Outcome
from shiftmap.runner.loop import Loop, Watcher


async def ask_judge(
    judge: Target,
    questions: Sequence[str],
    options: RunOptions,
    budget: Budget,
    read: Callable[[int, str], None],
) -> str | None:
    """Hand each reply to `read` as it arrives, with its number. Gives the first failure."""
    failures: list[str] = []

    class Reader(Watcher):
        def ended(self, call: Call, outcome: Outcome) -> None:
            if outcome.reply is None:
                failures.append(f"a call to the judge failed: {outcome.error}")
            else:
                read(call.request.sample, outcome.reply.text)

    calls = (
        Call(0, {}, Request((Message(role="user", content=question),), sample=number))
        for number, question in enumerate(questions)
    )
    callers = [Caller(judge, options)]
    loop = Loop(callers, [Reader(), budget], window(callers, options))
    if await loop.run(calls) == "max_cost":
        return "the judge reached --max-cost, which covers all the run's answers too: raise it"
    return next(iter(failures), None)
