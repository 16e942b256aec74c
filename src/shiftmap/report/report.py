"""A result with its evidence: what every use case returns."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Self, get_args

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.report.blocks import Block, Note
from shiftmap.report.evidence import Evidence
from shiftmap.report.gate import decide
from shiftmap.report.render.items import check_items_path, item_batches, write_items
from shiftmap.report.render.terminal import to_terminal
from shiftmap.report.result import Gate, Result

if TYPE_CHECKING:
    from shiftmap.report.interfaces import Interface

Format = Literal["text", "json", "markdown", "junit", "html"]

FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".txt": "text",
    ".json": "json",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
}
_MOST_REASONS = 3


class RequirementError(Error, AssertionError):
    """A requirement was missed, or what it reads was not measured."""


class Report:
    """A result and its evidence, to print, save or gate on.

    The result's fields, such as `verdict`, can be read from the report itself.
    """

    def __init__(
        self,
        result: Result,
        evidence: Evidence | Callable[[], Evidence] | None = None,
        policy: Policy | None = None,
    ) -> None:
        if policy and policy.gating:
            gate = decide(result, gate=policy.gate, require=policy.require)
            result = result.model_copy(update={"gate": gate})
        self.result = result
        self._evidence = evidence
        self.seconds = 0.0  # that it took to read or ask, score and compare
        self._interface: Interface | None = None  # None is the command line
        self._worded: Result | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "result":
            raise AttributeError(name)
        return getattr(self._word_result(), name)

    def __bool__(self) -> bool:
        """Whether its gate passes, or the default gate would: `assert report` passes no failure."""
        gate = self.result.gate or decide(self.result, gate=True, require=())
        return gate.exit_status == 0

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *type(self.result).model_fields]

    @cached_property
    def evidence(self) -> Evidence | None:
        return self._evidence() if callable(self._evidence) else self._evidence

    @property
    def exit_status(self) -> int:
        return self.result.gate.exit_status if self.result.gate else 0

    def timed_from(self, start: float) -> Self:
        """Note how long the work took, from this reading of `time.monotonic`."""
        self.seconds = time.monotonic() - start
        return self

    def worded_for(self, interface: "Interface | None") -> Self:
        """Have every format name options as this interface does."""
        self._interface, self._worded = interface, None
        return self

    def _word(self, text: str) -> str:
        return self._interface.reword(text) if self._interface else text

    def _word_result(self) -> Result:
        if self._interface and self._worded is None:
            self._worded = self._interface.reword_result(self.result)
        return self._worded or self.result

    def to_dict(self) -> dict[str, Any]:
        return self._word_result().model_dump(mode="json")

    def to_frame(self) -> pl.DataFrame:
        """Give every item, as `--items` writes them."""
        return pl.concat(item_batches(self._require_evidence()))

    def require(self, *expressions: str) -> Self:
        """Raise unless each holds, as `--require` would. With none, apply `--gate`."""
        __tracebackhide__ = True
        gate = decide(self.result, gate=not expressions, require=expressions)
        if gate.exit_status:
            code = "requirement_missed" if gate.exit_status == 1 else "not_measured"
            raise RequirementError(f"{self._word(_describe_gate(gate).text)}\n\n{self}", code=code)
        return self

    def blocks(self) -> list[Block]:
        blocks = self.result.blocks()
        if self.result.judge:
            blocks.insert(1, Note(self.result.judge.describe()))
        if self.result.gate:
            blocks.insert(1, _describe_gate(self.result.gate))
        return list(map(self._interface.reword_block, blocks)) if self._interface else blocks

    def render(self, format: Format = "text") -> str:
        # Each renderer is imported when used, which keeps the others out of start-up.
        match format:
            case "text":
                return to_terminal(self.blocks())
            case "json":
                return self._word_result().model_dump_json(indent=2, ensure_ascii=True) + "\n"
            case "markdown":
                from shiftmap.report.render.markdown import to_markdown

                return to_markdown(self.blocks())
            case "junit":
                from shiftmap.report.render.junit import to_junit

                gate = self.result.gate
                checks = gate.checks if gate else self.result.checks()
                checks = self._interface.reword_result(checks) if self._interface else checks
                return to_junit(checks, str(self), gated=bool(gate), seconds=self.seconds)
            case "html":
                from shiftmap.report.render.html import to_html

                return to_html(self.blocks(), self.evidence)
        raise Error(f"there is no format {format!r}", fix=f"use {', '.join(get_args(Format))}")

    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write the report, by default in the format of the path's suffix."""
        try:
            text = self.render(format or format_of(Path(path)))
        except Error as error:
            raise self._interface.reword_error(error) if self._interface else error from None
        with open_to_write(Path(path)) as file:
            file.write(text.encode())

    def save_items(self, path: str | os.PathLike[str]) -> None:
        check_items_path(Path(path))
        evidence = self._require_evidence()
        with open_to_write(Path(path)) as file:
            write_items(evidence, file, Path(path).suffix.lower())

    def _require_evidence(self) -> Evidence:
        if self.evidence is None:
            raise Error(
                "this report has no items", fix=None if self._interface else "leave out --items"
            )
        return self.evidence

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from shiftmap.report.render.html import to_inline_html

        return to_inline_html(self.blocks(), self.evidence)


def format_of(path: Path) -> Format:
    if format := FORMAT_OF_SUFFIX.get(path.suffix.lower()):
        return format
    raise Error(
        "cannot tell the report's format from this name",
        place=str(path),
        fix=f"end it in one of {', '.join(FORMAT_OF_SUFFIX)}, or give --format;"
        " for a table of items, use --items",
    )


@contextmanager
def open_to_write(path: Path) -> Iterator[BinaryIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            yield file
    except OSError as cause:
        raise Error(f"cannot write: {cause.strerror or cause}", place=str(path)) from cause


def _describe_gate(gate: Gate) -> Note:
    if gate.exit_status == 0:
        return Note("Gate passed.", "good")
    wanted = ("failed",) if gate.exit_status == 1 else ("undecided", "unusable")
    reasons = [
        f"[{check.name}] {check.reason.rstrip('.')}."
        for check in gate.checks
        if check.status in wanted
    ] or ["There was nothing to check."]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"And {len(reasons) - _MOST_REASONS:,} more."]
    if gate.exit_status == 1:
        return Note(f"Gate failed: {' '.join(reasons)}", "bad")
    return Note(f"Gate not passed: {' '.join(reasons)}", "unknown")
