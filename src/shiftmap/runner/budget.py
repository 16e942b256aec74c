"""`--max-calls` and `--max-cost`."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftmap.core.errors import Error
from shiftmap.core.target import Target
from shiftmap.runner.calls import CHARACTERS_PER_TOKEN, Call, Outcome
from shiftmap.runner.loop import Admission, Watcher
from shiftmap.runner.options import RunOptions


@dataclass
class _Account:
    target: Target
    in_flight: int = 0
    dearest: float | None = None


class Budget(Watcher):
    """A call's cost is known only afterwards, so each in flight is reckoned as the dearest yet."""

    def __init__(self, targets: Sequence[Target], options: RunOptions) -> None:
        self._accounts = [_Account(target) for target in targets]
        self._options = options
        self._calls = 0
        self._spent = 0.0
        for target in targets:
            if options.max_cost is not None and target.price(1, 1) is None:
                raise Error(
                    "its price is unknown, so --max-cost could never stop the run",
                    code="unknown_price",
                    place=target.info.name,
                    fix="use --max-calls, or add ,input_price=X,output_price=Y to the target",
                )

    def admit(self, call: Call) -> Admission:
        most_calls, most_cost = self._options.max_calls, self._options.max_cost
        if most_calls is not None and self._calls >= most_calls:
            return "max_calls"
        if most_cost is None:
            return "go"
        account = self._accounts[call.side]
        if account.dearest is None and account.in_flight:
            return "wait"
        reserved = sum(it.in_flight * (it.dearest or 0) for it in self._accounts)
        expected = max(account.dearest or 0, self._estimate(call, ""))
        if self._spent + reserved + expected <= most_cost * (1 + 1e-9):
            return "go"
        return "wait" if any(it.in_flight for it in self._accounts) else "max_cost"

    def spend(self, cost: float) -> None:
        """Count what the same command has spent elsewhere."""
        self._spent += cost

    def started(self, call: Call) -> None:
        self._calls += 1
        self._accounts[call.side].in_flight += 1

    def ended(self, call: Call, outcome: Outcome) -> None:
        account = self._accounts[call.side]
        account.in_flight -= 1
        if self._options.max_cost is not None and (reply := outcome.reply):
            # A server that reports no usage must not be taken for free.
            cost = self._estimate(call, reply.text) if reply.cost is None else reply.cost
            self._spent += cost
            account.dearest = max(account.dearest or 0, cost)

    def _estimate(self, call: Call, output: str) -> float:
        request = call.request
        sent = len(request.system or "") + sum(len(it["content"]) for it in request.messages)
        tokens = (-(-length // CHARACTERS_PER_TOKEN) for length in (sent, len(output)))
        return self._accounts[call.side].target.price(*tokens) or 0.0
