"""Pairing expected calls with those that were made, so that as many as possible match."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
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
    if not (unpaired and 0 < len(owners) < len(made)):
        return owners
    spare = {call.name for place, call in enumerate(made) if place not in owners}
    # For each call that a search has reached: who would take it, and what that one would give up.
    # What a failed search has reached leads nowhere, so the next one passes over it.
    takers: dict[int, tuple[int, int | None]] = {}
    for start in (seeker for seeker in unpaired if expected[seeker].name in spare):
        waiting: deque[tuple[int, int | None]] = deque([(start, None)])
        free = None
        while waiting and free is None:
            taker = waiting.popleft()
            for place in candidates[taker[0]]:
                if place not in takers and is_same_call(expected[taker[0]], made[place], fold):
                    takers[place] = taker
                    if place not in owners:
                        free = place
                        break
                    waiting.append((owners[place], place))
        if free is not None:
            while free is not None:
                owners[free], free = takers[free]
            takers = {}
    return owners


def _list_candidates(
    expected: Sequence[ToolCall], made: Sequence[ToolCall], fold: Fold
) -> list[Sequence[int]]:
    """List for each expected call the calls that may fit: those with its rarest plain argument."""
    if len(made) <= _FEW_CALLS:
        return [range(len(made))] * len(expected)
    places = defaultdict[tuple[Any, ...], list[int]](list)

    def list_keys(call: ToolCall) -> Iterator[list[tuple[Any, ...]]]:
        """Give the keys of the tool, and of each required argument's plain alternatives."""
        yield [(call.name,)]
        for name, value in call.arguments.items() if type(call.arguments) is dict else ():
            options = value.get("$any") if type(value) is dict and len(value) == 1 else [value]
            if type(options) is list and {dict, list}.isdisjoint(map(type, options)):
                yield [(call.name, name, fold(own) if fold else own) for own in options]

    def find_rarest(call: ToolCall) -> list[int]:
        keys = min(list_keys(call), key=lambda own: sum(len(places[key]) for key in own))
        return places[keys[0]] if len(keys) == 1 else [own for key in keys for own in places[key]]

    for place, call in enumerate(made):
        for key in chain.from_iterable(list_keys(call)):
            places[key].append(place)
    return list(map(find_rarest, expected))
