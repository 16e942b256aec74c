"""Whether the calls that were made are the expected ones, and if not, what is wrong with them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from shiftmap.answers.calls.assignment import Fold, ToolCall, assign_calls, is_same_call
from shiftmap.answers.kinds.json_fields import ABSENT, is_match
from shiftmap.core.schema import Flag

# A wrong call is held against the likest of this many others, so that the time stays linear.
_MOST_RIVALS = 8
# Between digits, a space or a mark is part of the value, and so is a number's sign.
_SPACE = re.compile(r" (?!\d)|(?<!\d) ")
_PUNCTUATION = re.compile(r"(?!(?<!\w)[-.]\d)(?:[\W_](?!\d)|(?<!\d)[\W_])")


def fold_case(value: Any) -> Any:
    """Write a string without its letter case and spacing. Any other value stays as it is."""
    return _fold_text(value) if type(value) is str else value


@lru_cache(maxsize=4096)
def _fold_text(text: str) -> str:
    return _SPACE.sub("", " ".join(unicodedata.normalize("NFC", text).casefold().split()))


def fold_loosely(value: Any) -> Any:
    """Also drop accents and punctuation, and make a number or a truth value equal to its text."""
    if isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    if type(value) is not str:
        return value
    return _strip_marks(_fold_text(value))


@lru_cache(maxsize=4096)
def _strip_marks(text: str) -> str:
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKD", text))


class WrongArguments(NamedTuple):
    """A call of the right tool that does not match."""

    expected: ToolCall
    made: ToolCall
    names: list[str]  # of the arguments that are wrong, missing or not expected


class CallMistakes(NamedTuple):
    """What is left once as many calls as possible are matched."""

    missing: list[ToolCall]
    extra: list[ToolCall]
    wrong: list[WrongArguments]


@dataclass(frozen=True)
class CallRules:
    """How calls are matched. By default all are needed and no others, in any order."""

    ordered: bool = False
    allow_extra: bool = False
    allow_missing: bool = False
    strict: bool = False

    @cached_property
    def fold(self) -> Fold:
        return None if self.strict else fold_case

    def accept(self, expected: Sequence[ToolCall], made: Sequence[ToolCall], fold: Fold) -> bool:
        """Whether the calls pass, with strings compared after `fold`."""
        surplus = len(made) - len(expected)
        if surplus and not (self.allow_extra if surplus > 0 else self.allow_missing):
            return False
        if not surplus and len(made) == 1:
            return is_same_call(expected[0], made[0], fold)
        if not surplus and (self.ordered or not made):
            return all(map(is_same_call, expected, made, repeat(fold)))
        if not surplus and len(by_name := {call.name: call for call in made}) == len(made):
            for own in expected:  # each has only one call that could fit
                if not ((call := by_name.pop(own.name, None)) and is_same_call(own, call, fold)):
                    return False
            return True
        if not self.ordered:
            return len(assign_calls(expected, made, fold)) == min(len(expected), len(made))
        # For a subsequence, the earliest call that fits is never the wrong choice.
        longer = iter(made if surplus > 0 else expected)
        if surplus > 0:
            return all(any(is_same_call(own, call, fold) for call in longer) for own in expected)
        return all(any(is_same_call(own, call, fold) for own in longer) for call in made)

    def find_mistakes(self, expected: Sequence[ToolCall], made: Sequence[ToolCall]) -> CallMistakes:
        """Pair each call that is left over with the likest of its tool, if there is one."""
        owners = assign_calls(expected, made, self.fold)
        matched = set(owners.values())
        spare = defaultdict(list)
        for place, call in enumerate(made):
            if place not in owners:
                spare[call.name].append(call)
        missing, wrong = [], []
        for own in (call for place, call in enumerate(expected) if place not in matched):
            if rivals := spare[own.name][:_MOST_RIVALS]:
                names = [self._list_wrong_arguments(own, call) for call in rivals]
                likest = names.index(min(names, key=len))
                wrong.append(WrongArguments(own, spare[own.name].pop(likest), names[likest]))
            elif not self.allow_missing:
                missing.append(own)
        extra = [] if self.allow_extra else [call for calls in spare.values() for call in calls]
        return CallMistakes(missing, extra, wrong)

    def diagnose(
        self, expected: Sequence[ToolCall], made: Sequence[ToolCall]
    ) -> tuple[Flag, CallMistakes]:
        """Name the kind of mistake in calls that do not pass."""
        missing, extra, wrong = mistakes = self.find_mistakes(expected, made)
        if not (made and expected):
            flag = Flag.NEEDLESS_CALL if made else Flag.NO_CALL
        elif missing:
            flag = Flag.WRONG_TOOL if extra else Flag.MISSING_CALL
        elif extra:
            flag = Flag.EXTRA_CALL
        elif not wrong:
            flag = Flag.WRONG_ORDER
        elif any(type(pair.made.arguments) is not dict for pair in wrong):
            flag = Flag.INVALID_ARGUMENTS
        elif is_same_call(*wrong[0][:2], fold_loosely) and self.accept(
            expected, made, fold_loosely
        ):
            flag = Flag.NEAR_MISS
        else:
            flag = Flag.WRONG_ARGUMENT
        return flag, mistakes

    def _list_wrong_arguments(self, expected: ToolCall, made: ToolCall) -> list[str]:
        wanted = expected.arguments if type(expected.arguments) is dict else {}
        given = made.arguments if type(made.arguments) is dict else {}
        fold = self.fold
        wrong = [
            key for key, own in wanted.items() if not is_match(own, given.get(key, ABSENT), fold)
        ]
        return wrong + [key for key in given if key not in wanted]
