"""Putting messages in the words of the interface that shows them.

Every message names options as the command line does. Another interface rewords it on the way out:
each flag becomes that interface's name for the option, and a clause of advice that needs something
which the interface lacks is left out. So a message gives its finding first, and then each piece of
advice in a clause of its own, which ends at a full stop, a semicolon or ", or".
"""

import inspect
import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import Any, TypeVar

from pydantic import BaseModel

from shiftmap.core.errors import Error
from shiftmap.core.options import METRICS, Policy, RunOptions, flag_of
from shiftmap.core.run import Notice
from shiftmap.report.blocks import Block, Chart, Figures, Headline, Note, Table

_Part = TypeVar("_Part")

# Quoted text is the user's, so it is neither reworded nor split.
_QUOTED = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")+(?!\w)"""
_WORD_END = r"(?=[.,;)]?(?:\s|$))"
_VALUE = (
    rf"(?:{_QUOTED}|[^\s=]+=\S*?|[A-Z][A-Z:]+|[\d.]*\d|\w+[:.]\w\S*?"
    rf"|{'|'.join(METRICS)}|tool_calls|none|local|all|json"
    rf"|(?:(?<=--scorer )|(?<=--cluster ))\S+(?=$| without)){_WORD_END}"
)
_OPTION = re.compile(
    rf"{_QUOTED}|(?P<command>`[^`]* -[^`]*`)"
    rf"|(?<![\w-])(?P<flag>--[a-z][a-z-]*|-o|shiftmap (?:label|history|show))(?!\w)"
    rf"(?P<values> {_VALUE}(?: (?P=flag) {_VALUE})*)?"
)
_CLAUSE_END = re.compile(rf"{_QUOTED}|(?P<joint>\. |; (?:or )?|, or )")
_COMMANDS_ONLY = ("--items", "--store", "--limit", "--format", "--target", "-o")
# The fields of results that hold our own sentences. A judge's `reason` is not among them.
_SENTENCES = ("summary", "baseline_reason", "direction_reason")


@dataclass(frozen=True)
class Interface:
    """A way of using shiftmap other than the command line."""

    # Given an option's Python name and the values that a message suggests for it, gives this
    # interface's words for that, or None if it offers no such thing.
    name_option: Callable[[str, Sequence[str]], str | None]
    has_shell: bool = False  # its user can also type a command, so advice to do so stays

    def reword(self, text: str, *, is_advice: bool = False) -> str:
        """Reword a message. Its first clause always stays, unless all of it `is_advice`."""
        if "-" not in text and "shiftmap" not in text:
            return text
        kept, pending = "", ""
        for position, (joint, clause) in enumerate(_split_clauses(text.removesuffix("."))):
            worded, is_usable = self._reword_clause(clause)
            # A sentence that lost its first clause starts at the next.
            is_promoted = pending == ". " and joint != ". "
            pending = joint if joint == ". " else pending or joint
            if is_usable or (position == 0 and not is_advice):
                worded = worded[:1].upper() + worded[1:] if is_promoted else worded
                kept, pending = (kept + pending if kept else "") + worded, ""
            elif pending != ". ":
                pending = ""
        return kept + "." * (bool(kept) and text.endswith("."))

    def reword_error(self, error: Error) -> Error:
        fix = error.fix and self.reword(error.fix, is_advice=True)
        message = self.reword(error.message)
        return Error(message, code=error.code, place=error.place, found=error.found, fix=fix)

    def reword_block(self, block: Block) -> Block:
        match block:
            case Headline() | Note():
                return replace(block, text=self.reword(block.text))
            case Table():
                return replace(block, footer=self.reword(block.footer, is_advice=True))
            case Chart():
                return replace(block, caption=self.reword(block.caption))
            case Figures():
                worded = [replace(one, detail=self.reword(one.detail)) for one in block.figures]
                return replace(block, figures=worded)
        return block

    def reword_result(self, part: _Part) -> _Part:
        """Reword the warnings, checks and reasons anywhere within a result."""
        worded: Any = part
        if isinstance(part, Notice):
            worded = replace(part, message=self.reword(part.message))
        elif isinstance(part, list):
            worded = [self.reword_result(entry) for entry in part]
        elif isinstance(part, BaseModel):
            ours = (*_SENTENCES, "reason") if "status" in vars(part) else _SENTENCES
            fields = {
                name: self.reword(value) if name in ours and value else self.reword_result(value)
                for name, value in vars(part).items()
            }
            worded = part.model_copy(update=fields)
        return worded  # type: ignore[no-any-return]

    def _reword_clause(self, clause: str) -> tuple[str, bool]:
        """Reword a clause, and tell whether this interface offers all that it names."""
        lacking = []

        def rename(match: re.Match[str]) -> str:
            flag = match["flag"]
            if match["command"] and not self.has_shell:
                lacking.append(match[0])
            if flag not in _name_by_flag():  # quoted text, or another program's flag
                return match[0]
            values = []
            with suppress(ValueError):  # a stray quote, which leaves only the option's name
                values = shlex.split(match["values"] or "")[::2]
            name = _name_by_flag()[flag]
            if name == "lower_is_better":
                values = ["true" if flag == "--lower-is-better" else "false"]
            if words := self.name_option(name, values):
                return words
            if not (self.has_shell and flag.startswith("shiftmap")):
                lacking.append(flag)
            return match[0]

        clause = re.sub(r"^=(\w+)", r'"\1"', clause)  # another value for the flag before
        return _OPTION.sub(rename, clause), not lacking


def _name_keyword(name: str, values: Sequence[str]) -> str | None:
    if name == "items":
        return "`report.to_frame()`"
    if name == "o" or (name == "format" and values):
        return f"`report.{'save' if name == 'o' else 'render'}({json.dumps(''.join(values))})`"
    if name == "limit" or name.startswith("shiftmap"):
        return None
    field = (Policy.model_fields | RunOptions.model_fields).get(name)
    if name == "lower_is_better" or (field and field.default is False):
        return f"`{name}={values != ['false']}`"
    if not values:
        return f"`{name}`"
    value = json.dumps(values[0], ensure_ascii=False)
    if name in ("columns", "direction"):
        value = json.dumps(dict(text.partition("=")[::2] for text in values), ensure_ascii=False)
    elif name == "scale":
        value = "(LOW, HIGH)"
    elif name in ("margin", "repeats", "cases"):
        value = values[0]
    return f"`{name}={value}`"


PYTHON = Interface(_name_keyword, has_shell=True)
# For what is said while a command runs. None is the command line.
CURRENT_INTERFACE: ContextVar[Interface | None] = ContextVar("interface", default=None)


def word_for_python(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have a function's errors, progress and report name keywords in place of flags."""

    @contextmanager
    def wording() -> Iterator[None]:
        token = CURRENT_INTERFACE.set(PYTHON)
        try:
            yield
        except Error as error:  # changed in place, to keep its type and traceback
            worded = PYTHON.reword_error(error)
            error.message, error.fix, error.args = worded.message, worded.fix, worded.args
            raise
        finally:
            CURRENT_INTERFACE.reset(token)

    def word(returned: Any) -> Any:
        return returned.worded_for(PYTHON) if hasattr(returned, "worded_for") else returned

    def call(*positional: Any, **keywords: Any) -> Any:
        with wording():
            return word(function(*positional, **keywords))

    async def acall(*positional: Any, **keywords: Any) -> Any:
        with wording():
            return word(await function(*positional, **keywords))

    return wraps(function)(acall if inspect.iscoroutinefunction(function) else call)


def _split_clauses(text: str) -> list[tuple[str, str]]:
    """Split a text into its clauses, each with what joins it to the one before."""
    ends = [match for match in _CLAUSE_END.finditer(text) if match["joint"]]
    starts = [("", 0), *((match["joint"], match.end()) for match in ends)]
    stops = [*(match.start() for match in ends), len(text)]
    return [(joint, text[start:stop]) for (joint, start), stop in zip(starts, stops, strict=True)]


@cache
def _name_by_flag() -> dict[str, str]:
    fields = Policy.model_fields | RunOptions.model_fields
    commands = [f"shiftmap {command}" for command in ("label", "history", "show")]
    return {flag: flag.lstrip("-") for flag in (*_COMMANDS_ONLY, *commands)} | {
        flag: name for name, field in fields.items() for flag in flag_of(name, field).split("/")
    }
