"""Writing a simulated answer in the form that a scenario reads."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any


@dataclass(frozen=True)
class Form:
    """What a real model learns from the prompt, which a simulated one cannot read."""

    choices: Sequence[str] = ()
    keys: Sequence[str] = ()  # the path of the JSON field
    extract: str | None = None
    number: bool = False

    @property
    def usual(self) -> str:
        """The one answer to give where none is correct."""
        return next(iter(self.choices), "1" if self.number else "A simulated answer.")

    def written(self, answer: str) -> str:
        found: Any = _matching(self.extract, answer) if self.extract else answer
        for key in reversed(self.keys):
            found = {key: found}
        return json.dumps(found) if self.keys else str(found)


def _matching(pattern: str, answer: str) -> str:
    """A short text from which the pattern extracts the answer, if the pattern is plain enough."""
    try:
        parsed = _parser.parse(pattern)
    except re.error:  # extraction takes a wider syntax than `re` does
        return answer
    wanted = parsed.state.groupdict.get("answer", 1)

    def text(nodes: Iterable[tuple[Any, Any]]) -> str:
        return "".join(part(kind.name, it) for kind, it in nodes)

    def part(kind: str, it: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(it)
            case "RANGE":
                return chr(it[0])
            case "ANY" | "CATEGORY":
                return " "
            case "IN":
                return text(it[:1])
            case "BRANCH":
                return text(it[1][0])
            case "SUBPATTERN":
                return answer if it[0] == wanted else text(it[3])
            case "MAX_REPEAT" | "MIN_REPEAT":
                return text(it[2]) * min(it[0], 100)
        return ""

    written = text(parsed)
    return written if parsed.state.groups > 1 and answer in written else answer
