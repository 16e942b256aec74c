"""Pairing expected calls with those that were made, so that as many as possible match."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from shiftmap.answers.kinds.json_fields import ABSENT, is_match

Fold = Callable[[Any], Any] | None

# Up to here, trying every pair is quicker than indexing the calls.
_FEW_CALLS = 8


class ToolCall(Struct, gc=False, forbid_unknown_fields=True):
    """A tool's name and its arguments.

    Broken arguments are any value but a dict. An expected call that takes any has `ABSENT`.
    """

    name: str
    arguments: Any = ABSENT


def is_same_call(expected: ToolCall, made: ToolCall, fold: Fold) -> bool:
    """Whether a call is the expected one."""
    if expected.name != made.name or type(made.arguments) is not dict:
        return False
    return expected.arguments is ABSENT or is_match(expected.arguments, made.arguments, fold)


def assign_calls(
    expected: Sequence[ToolCall], made: Sequence[ToolCall], fold: Fold
) -> dict[int, int]:
    """Find a largest pairing, as the place of the expected call for each place in `made`.

    Taking the first call that fits is not enough: an expected call with alternatives could take
    the only one that fits another. So calls are then handed on along augmenting paths.
    """
    candidates = _list_candidates(expected, made, fold)
    owners: dict[int, int] = {}
    unpaired = []
    for seeker, call in enumerate(expected):
        for place in candidates[seeker]:
            if place not in owners and is_same_call(call, made[place], fold):
                owners[place] = seeker
                break
        else:
            unpaired.append(seeker)
    if unpaired and 0 < len(owners) < len(made):
        fitting: dict[int, list[int]] = {}

        def list_fitting(seeker: int) -> list[int]:
            if seeker not in fitting:
                call, places = expected[seeker], candidates[seeker]
                fitting[seeker] = [own for own in places if is_same_call(call, made[own], fold)]
            return fitting[seeker]

        for seeker in unpaired:
            _hand_on(seeker, owners, list_fitting)
    return owners


def _hand_on(start: int, owners: dict[int, int], list_fitting: Callable[[int], list[int]]) -> None:
    """Pair one more expected call, if others can make room by taking calls that are still free."""
    # For each call that is reached: who would take it, and which call that one would give up.
    takers: dict[int, tuple[int, int | None]] = {}
    waiting: deque[tuple[int, int | None]] = deque([(start, None)])
    while waiting:
        taker = waiting.popleft()
        for place in list_fitting(taker[0]):
            if place not in owners:
                takers[place] = taker
                free: int | None = place
                while free is not None:
                    owners[free], free = takers[free]
                return
            if place not in takers:
                takers[place] = taker
                waiting.append((owners[place], place))


def _list_candidates(
    expected: Sequence[ToolCall], made: Sequence[ToolCall], fold: Fold
) -> list[Sequence[int]]:
    """List for each expected call the calls that may fit: those with its rarest plain argument."""
    if len(made) <= _FEW_CALLS:
        return [range(len(made))] * len(expected)

    def list_keys(call: ToolCall) -> list[tuple[Any, ...]]:
        arguments = call.arguments.items() if type(call.arguments) is dict else ()
        plain = ((key, value) for key, value in arguments if not isinstance(value, dict | list))
        return [(call.name,), *((call.name, key, fold(own) if fold else own) for key, own in plain)]

    places = defaultdict(list)
    for place, call in enumerate(made):
        for key in list_keys(call):
            places[key].append(place)
    return [min((places[key] for key in list_keys(call)), key=len) for call in expected]
