"""Writing a changed spec over its old text, so that its comments and layout survive.

What did not change keeps its lines. What did is written afresh, and keeps its comments.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from shiftmap.core.errors import Error
from shiftmap.core.yaml_document import dump
from shiftmap.scenarios.spec.scenario import Scenario

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_AFTER_A_BREAK = re.compile("(?<=[\n\x85\u2028\u2029])")


def rewrite_spec(opened: Scenario, changed: Scenario) -> str:
    """Write the text of `changed` over that of the spec that it started from."""
    text = opened.to_yaml()
    if opened == changed:
        return text
    line_end = "\r\n" if "\r\n" in text else "\n"
    source = _Source(re.sub("\r\n?", "\n", text).removesuffix("\n") + "\n")
    comments = source.list_all_comments()
    with suppress(Error, yaml.YAMLError):
        patched = source.patch(opened.to_dict(), changed.to_dict())
        means_the_same = Scenario.from_yaml(patched) == changed
        if means_the_same and len(_Source(patched).list_all_comments()) == len(comments):
            return patched.replace("\n", line_end)
    # Such as a change to an anchor that is used elsewhere, which no local edit can express.
    return "".join([*comments, dump(changed.to_dict())]).replace("\n", line_end)


@dataclass(frozen=True)
class _Entry:
    """One key of a map, or one item of a list."""

    key: str
    node: Any
    above: range  # the comments and blank lines before it
    body: range


class _Source:
    """A YAML text, with the lines that each of its entries and comments is on."""

    def __init__(self, text: str) -> None:
        self.text, self.lines = text, _AFTER_A_BREAK.split(text)
        # For each line that has more than a comment, the column at which a comment could start.
        self.code_ends: dict[int, int] = {}
        tokens: Iterator[Any] = yaml.scan(text, _LOADER)
        for token in tokens:
            start, end = token.start_mark, token.end_mark
            if (start.line, start.column) == (end.line, end.column):
                continue
            self.code_ends |= {at: len(self.lines[at]) for at in range(start.line, end.line)}
            if getattr(token, "style", None) in ("|", ">"):
                self.code_ends[start.line] = start.column
            elif end.column:
                self.code_ends[end.line] = end.column

    def read_comment(self, line: int) -> str:
        """Read the comment that ends a line, with the spaces before it."""
        match = re.search(r"[ \t]*#.*", self.lines[line][self.code_ends.get(line, 0) :])
        return match[0].rstrip() if match else ""

    def list_comments(self, lines: range, indent: str) -> list[str]:
        return [
            f"{indent}{comment.lstrip()}\n" for comment in map(self.read_comment, lines) if comment
        ]

    def list_all_comments(self) -> list[str]:
        return self.list_comments(range(len(self.lines)), "")

    def patch(self, old: Any, new: Any) -> str:
        """Give the text with `old` changed to `new`, or '' if it is not laid out in lines."""
        root: Any = next(node for node in yaml.compose_all(self.text, _LOADER) if node.value)
        if root.flow_style:
            return ""
        first = root.start_mark.line
        markers = (at for at in range(first, len(self.lines)) if _ends_document(self.lines[at]))
        body = range(first, next(markers, len(self.lines)))
        inner = self.patch_collection(root, body, old, new)
        return "".join([*self.lines[:first], *inner, *self.lines[body.stop :]])

    def patch_collection(self, node: Any, lines: range, old: Any, new: Any) -> Iterator[str]:
        if is_list := isinstance(old, list):
            keys = list(map(json.dumps, old))
            old, new = ({json.dumps(item): item for item in items} for items in (old, new))
            parts = [
                (key, item, item.start_mark.line)
                for key, item in zip(keys, node.value, strict=True)
            ]
        else:
            parts = [(key.value, value, key.start_mark.line) for key, value in node.value]
        entries = {entry.key: entry for entry in self.find_entries(parts, lines)}
        indent = " " * node.start_mark.column
        renamed = {
            after: before
            for before, after in zip(old, new, strict=False)
            if before not in new and after not in old and after not in entries
        }
        for key in _order_keys(list(entries), list(old), list(new), renamed):
            entry = entries.get(renamed.get(key, key))
            if entry is None:
                yield from _write_entry(key, new[key], indent, is_list)
                continue
            yield from (self.lines[at] for at in entry.above)
            if json.dumps(old.get(key)) == json.dumps(new.get(key)):
                yield from (self.lines[at] for at in entry.body)
            elif key not in new:
                yield from self.list_comments(entry.body, indent)
            elif not is_list and _can_enter(entry, old.get(key), new[key]):
                yield self.lines[entry.body.start]
                yield from self.patch_collection(entry.node, entry.body[1:], old[key], new[key])
            else:
                yield from self.restore_comments(
                    _write_entry(key, new[key], indent, is_list), entry, indent
                )
        yield from self.lines[max(entry.body.stop for entry in entries.values()) : lines.stop]

    def find_entries(self, parts: list[tuple[str, Any, int]], lines: range) -> Iterator[_Entry]:
        above = lines.start
        stops = [*(line for _, _, line in parts[1:]), lines.stop]
        for (key, node, start), stop in zip(parts, stops, strict=True):
            last = max((at for at in range(start, stop) if at in self.code_ends), default=start)
            yield _Entry(key, node, range(above, start), range(start, last + 1))
            above = last + 1

    def restore_comments(self, written: list[str], entry: _Entry, indent: str) -> list[str]:
        # A comment after the first line of a folded value would cut it short.
        if len(written) > 1 and not re.search(r"(:|: \|[-+0-9]*)$", written[0]):
            return [*self.list_comments(entry.body, indent), *written]
        first = f"{written[0][:-1]}{self.read_comment(entry.body.start)}\n"
        return [*self.list_comments(entry.body[1:], indent), first, *written[1:]]


def _ends_document(line: str) -> bool:
    return bool(re.match(r"(---|\.\.\.)\s", line))


def _can_enter(entry: _Entry, old: Any, new: Any) -> bool:
    """Tell whether the entry is a block of lines of its own, and can stay one."""
    is_block = isinstance(entry.node, yaml.CollectionNode) and not entry.node.flow_style
    is_below = entry.node.start_mark.line in entry.body[1:]
    return is_block and is_below and bool(old and new) and type(old) is type(new)


def _order_keys(
    written: list[str], old: list[str], new: list[str], renamed: dict[str, str]
) -> list[str]:
    """Order keys as the text has them, but for those that were moved, renamed or added."""
    names = {before: after for after, before in renamed.items()}
    written, old = ([names.get(key, key) for key in keys] for keys in (written, old))
    present = set(written)
    kept = present & set(old) & set(new)
    moved = [key for key in new if key in kept]
    if moved != [key for key in old if key in kept]:
        refill = iter(moved)
        written = [next(refill) if key in kept else key for key in written]
    following: dict[str | None, list[str]] = {}
    previous = None
    for key in new:
        if key in present:
            previous = key
        else:
            following.setdefault(previous, []).append(key)
    return [
        name
        for key in [None, *written]
        for name in [key, *following.get(key, [])]
        if name is not None
    ]


def _write_entry(key: str, value: Any, indent: str, is_item: bool) -> list[str]:
    # The empty list after it makes `dump` write lines, however short the entry is.
    lines = dump({"_": [value, []]} if is_item else {key: value, "\0": []}).split("\n")
    return [f"{indent}{line}\n" if line else "\n" for line in lines[is_item:-2]]
