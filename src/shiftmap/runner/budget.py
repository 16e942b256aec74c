"""`--max-calls` and `--max-cost`."""

from collections.abc import Sequence
from dataclasses import dataclass

from shiftmap.core.errors import Error
from shiftmap.core.options import RunOptions
from shiftmap.core.target import Reply, Target
from shiftmap.runner.calls import CHARACTERS_PER_TOKEN, Call, CallOutcome
from shiftmap.runner.loop import Admission, Watcher
from shiftmap.targets.base import count_characters

# A few paragraphs. A dry run says that it was assumed.
USUAL_OUTPUT_TOKENS = 250


@dataclass
class _Account:
    """What one target may have cost beyond its answered calls."""

    target: Target
    in_flight: int = 0
    dearest: float | None = None  # of the answered calls
    lost_attempts: int = 0
    lost_estimate: float = 0.0

    @property
    def reserved(self) -> float:
        """What the calls in flight and the attempts that gave no answer are reckoned to cost."""
        dearest = self.lost_estimate if self.dearest is None else self.dearest
        return self.in_flight * dearest + self.lost_attempts * max(dearest, self.lost_estimate)


class Budget(Watcher):
    """Stops a run before it passes its limit on calls or on cost.

    A call's cost is known only afterwards, so each in flight is reckoned as the dearest yet.
    """

    def __init__(self, targets: Sequence[Target], options: RunOptions) -> None:
        self._accounts = [_Account(target) for target in targets]
        self._options = options
        self._calls = 0
        self._spent = 0.0
        self._sharers = [self]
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
        dearest = account.lost_estimate if account.dearest is None else account.dearest
        if self._can_afford(max(dearest, self._estimate(call, 0))):
            return "go"
        return "wait" if any(other.in_flight for other in self._accounts) else "max_cost"

    def share_with(self, other: "Budget") -> None:
        """Hold this and another, such as a judge's, to one limit on cost."""
        self._sharers = other._sharers = [self, other]

    def started(self, call: Call) -> None:
        self._calls += 1
        self._accounts[call.side].in_flight += 1

    def charge_attempt(self, call: Call) -> bool:
        """Charge an attempt that timed out or whose output was unusable: it may be billed."""
        if self._options.max_cost is None:
            return True
        account = self._accounts[call.side]
        longest = account.target.info.settings.get("max_tokens") or USUAL_OUTPUT_TOKENS
        account.lost_attempts += 1
        account.lost_estimate = max(account.lost_estimate, self._estimate(call, longest))
        return self._can_afford(0.0)  # the next attempt is already reserved, as a call in flight

    def ended(self, call: Call, outcome: CallOutcome) -> None:
        account = self._accounts[call.side]
        account.in_flight -= 1
        if self._options.max_cost is not None and outcome.reply:
            cost = self._reckon(call, outcome.reply)
            self._spent += cost
            account.dearest = max(account.dearest or 0, cost)

    def _can_afford(self, cost: float) -> bool:
        committed = sum(
            budget._spent + sum(account.reserved for account in budget._accounts)
            for budget in self._sharers
        )
        return committed + cost <= (self._options.max_cost or 0) * (1 + 1e-9)

    def _reckon(self, call: Call, reply: Reply) -> float:
        """Give a call's cost, estimating it where a server reports no usage or a count of zero."""
        if reply.cost and 0 not in (reply.input_tokens, reply.output_tokens):
            return reply.cost
        received = reply.output_tokens or _count_tokens(len(reply.text))
        return max(reply.cost or 0, self._estimate(call, received, reply.input_tokens))

    def _estimate(self, call: Call, received: int, sent: int | None = None) -> float:
        sent = sent or _count_tokens(count_characters(call.request))
        return self._accounts[call.side].target.price(sent, received) or 0.0


def _count_tokens(characters: int) -> int:
    return -(-characters // CHARACTERS_PER_TOKEN)
