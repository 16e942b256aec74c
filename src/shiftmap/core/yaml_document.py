"""YAML as people write it: scalars stay as typed, and every value remembers its line.

`yes`, `no` and `007` are text here; the model that a document is validated against decides what is
a number. Only an empty value, `~` and `null` are None.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import ValidationError

from shiftmap.core.errors import Error, suggest_name

MOST_CHARACTERS = 20_000_000
# Counted with aliases expanded: nine short lines of them can stand for a billion values.
MOST_VALUES = 500_000
MOST_NESTING = 40

KeyPath = Sequence[str | int]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_SCALAR = re.compile(r"(?i:true|false)|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_QUOTE = "put the text in quotes if it starts with { or [, or holds ': '"
# What a syntax error's own line, or the one before, may hold that is hard to see as the cause.
_UNSEEN = {
    r" *\t": "indent with spaces, not tabs",
    r" *(?:[^ :]+:|-)?\xa0": "replace the no-break space with a plain one",
    r"```": "remove the ``` lines around it",
}
_FORMS = {
    "string_type": "text",
    "dict_type": "a map of `key: value` lines",
    "model_type": "a map of `key: value` lines",
    "list_type": "a list, such as [a, b]",
}


@dataclass(frozen=True, slots=True)
class _Node:
    value: Any
    line: int
    children: Mapping[Any, "_Node"] = field(default_factory=dict)
    values: int = 1
    characters: int = 0
    is_bare: bool = False  # a scalar with no quotes and no tag

    @property
    def typed_value(self) -> Any:
        if isinstance(self.value, dict | list):
            typed = {key: child.typed_value for key, child in self.children.items()}
            return typed if isinstance(self.value, dict) else list(typed.values())
        is_json = self.is_bare and _JSON_SCALAR.fullmatch(self.value or "")
        return json.loads(self.value.lower()) if is_json else self.value


@dataclass(frozen=True)
class Document:
    """Parsed YAML. With no root, it stands for a value written in Python, which has no lines."""

    place: str
    root: _Node | None = None

    @property
    def data(self) -> Any:
        return self.root.value if self.root else None

    def typed_at(self, path: KeyPath) -> Any:
        """The value at `path` for where no model decides: bare JSON scalars have JSON's types."""
        node = self.root
        for key in path:
            node = node and node.children[key]
        return node and node.typed_value

    def error(
        self, path: KeyPath, message: str, *, fix: str, found: str | None = None, code: str = ""
    ) -> Error:
        """Make an error at the line of `path`, or of as much of it as the document has."""
        node, line = self.root, None
        for key in path:
            if node and key in node.children:
                node = node.children[key]
                line = node.line
        where = f"line {line}" if line else ".".join(map(str, path))
        place = f"{self.place}, {where}" if where else self.place
        return Error(message, code=code or "invalid_spec", place=place, found=found, fix=fix)

    def invalid(self, failure: ValidationError, keys: Iterable[str]) -> Error:
        """Reword pydantic's first complaint. Union tags, written `<tag>`, are left out."""
        # A misspelt key is also a missing one, and the misspelling is the cause.
        first = min(failure.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        path = [key for key in first["loc"] if not re.fullmatch(r"<\w+>|\[key\]", str(key))]
        name = ".".join(key for key in path if isinstance(key, str)) or "the file"
        if first["type"] == "extra_forbidden":
            fix = suggest_name(str(path[-1]), keys, "remove it, or check its indentation")
            return self.error(path, f"there is no key {name!r}", fix=fix)
        if first["type"] == "missing":
            return self.error(path[:-1], f"{name} is missing", fix=f"add `{path[-1]}:`")
        if form := _FORMS.get(first["type"]):
            fix = _QUOTE if form == "text" else f"write it as {form}"
            return self.error(path, f"{name} should be {form}", fix=fix)
        fix = re.sub("^Value error, ", "", first["msg"]).replace("Input should be", "make it")
        typed = first["input"] if isinstance(first["input"], str) else None
        return self.error(path, f"{name} is not valid", found=typed and typed[:80], fix=fix)


def load(text: str, place: str) -> Document:
    """Parse one YAML document. `place` names its file in errors."""
    if len(text) > MOST_CHARACTERS:
        raise _too_large(place)
    try:
        roots = _Builder(yaml.parse(text, _LOADER), place).read_documents()
    except yaml.MarkedYAMLError as cause:
        raise _syntax_error(text, place, cause) from None
    except (yaml.YAMLError, UnicodeError):
        message = "it holds a control character, which YAML does not allow"
        raise Error(message, code="invalid_spec", place=place, fix="remove it") from None
    if len(roots) > 1:
        place = f"{place}, line {roots[1].line}"
        raise Error("a second YAML document starts here", place=place, fix="keep one to a file")
    if not roots:
        raise Error("it is empty", code="invalid_spec", place=place, fix="save the file again")
    return Document(place, roots[0])


def _syntax_error(text: str, place: str, cause: yaml.MarkedYAMLError) -> Error:
    # An unclosed quote or bracket is noticed far below where it was opened.
    unclosed = re.search("quoted|flow|simple key", cause.context or "")
    mark = cause.context_mark if unclosed else cause.problem_mark
    lines = text.split("\n")
    line, fix = min(mark.line if mark else 0, len(lines) - 1), f"check the indentation; {_QUOTE}"
    for near in (line, max(line - 1, 0)):
        for pattern, mend in _UNSEEN.items():
            if re.match(pattern, lines[near]):
                line, fix = near, mend
    return Error(
        f"this is not valid YAML: {cause.problem}",
        code="invalid_spec",
        place=f"{place}, line {line + 1}",
        found=lines[line].strip()[:80],
        fix=fix,
    )


def _too_large(place: str) -> Error:
    return Error(
        f"with its aliases expanded, it passes the limit of {MOST_VALUES:,} values, "
        f"{MOST_CHARACTERS:,} characters or {MOST_NESTING} levels",
        code="too_large",
        place=place,
        fix="use fewer aliases, or split the file",
    )


class _Builder:
    """Builds from the parser's events, so that no tag can construct anything."""

    def __init__(self, events: Iterator[Any], place: str) -> None:
        self.events = events
        self.place = place
        self.anchors: dict[str, _Node] = {}

    def read_documents(self) -> list[_Node]:
        roots = (
            self.read_node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)
        )
        return [root for root in roots if root.value is not None]

    def fail(self, line: int, message: str, fix: str) -> Error:
        return Error(message, code="invalid_spec", place=f"{self.place}, line {line}", fix=fix)

    def read_node(self, event: Any, depth: int, *, is_key: bool = False) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.fail(line, f"*{event.anchor} names no earlier anchor", "quote the text")
            return self.anchors[event.anchor]
        if is_key and getattr(event, "value", "").startswith("\xa0") and not event.style:
            raise self.fail(line, "this is indented with a no-break space", "use plain spaces")
        if event.tag and event.tag.startswith("!"):
            raise self.fail(line, f"YAML reads {event.tag} as a tag", "quote the text")
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and re.fullmatch("‘[^‘’]*’|“[^“”]*”", event.value):
                fix = "use straight quotes, or put straight ones around these"
                raise self.fail(line, "YAML does not read curly quotes as quotes", fix)
            null = not is_key and not event.style and event.value in _NULLS
            value, is_bare = None if null else event.value, not (event.style or event.tag)
            node = _Node(value, line, characters=len(event.value), is_bare=is_bare)
        else:
            node = self.read_collection(
                line, depth, is_map=isinstance(event, yaml.MappingStartEvent)
            )
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def read_collection(self, line: int, depth: int, *, is_map: bool) -> _Node:
        children: dict[Any, _Node] = {}
        merged: dict[Any, _Node] = {}
        values, characters = 1, 0
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            child = (
                self.read_node(event, depth + 1, is_key=is_map) if depth < MOST_NESTING else None
            )
            key: Any = len(children)
            if child and is_map:
                key, child = self.read_entry(child, children, depth)
            if child:
                values, characters = values + child.values, characters + child.characters
            if not child or values > MOST_VALUES or characters > MOST_CHARACTERS:
                raise _too_large(f"{self.place}, line {event.start_mark.line + 1}")
            if key == "<<" and isinstance(child.value, dict | list):
                for source in child.children.values() if type(child.value) is list else [child]:
                    merged = {**source.children, **merged}
            else:
                children[key] = child
        children = merged | children
        plain = {key: child.value for key, child in children.items()}
        return _Node(plain if is_map else list(plain.values()), line, children, values, characters)

    def read_entry(self, key: _Node, earlier: Mapping[Any, _Node], depth: int) -> tuple[str, _Node]:
        if not isinstance(key.value, str):
            raise self.fail(key.line, "a key should be text", _QUOTE)
        if key.value in earlier:
            message = f"{key.value!r} is also on line {earlier[key.value].line}"
            raise self.fail(key.line, message, "remove or rename one of them")
        child = self.read_node(next(self.events), depth + 1)
        size = child.characters + key.characters
        return key.value, _Node(
            child.value, key.line, child.children, child.values, size, child.is_bare
        )


class _QuotedText(str):
    """Text that must be written in quotes, since `typed_at` would read it as a number."""


def keep_types(value: Any) -> Any:
    """Copy a JSON value so that `dump` writes what `typed_at` gives back as it was."""
    if isinstance(value, dict):
        return {key: keep_types(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(keep_types, value))
    return _QuotedText(value) if isinstance(value, str) and _JSON_SCALAR.fullmatch(value) else value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", data):
            kind = "float" if "." in data else "int"
            return self.represent_scalar(f"tag:yaml.org,2002:{kind}", data)
        style = None
        # Only double quotes keep the line breaks that YAML would otherwise fold into "\n".
        if re.search("[\x85\u2028\u2029]|^[‘“\xa0]", data):
            style = '"'
        elif "\n" in data:
            style = "|"
        elif "'" in data and not self.analyze_scalar(data).allow_block_plain:
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_quoted(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", str(data), "'")

    def represent_list(self, data: Iterable[Any]) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, _fits_a_line(data))

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        flow = _fits_a_line([*data, *data.values()])
        return self.represent_mapping("tag:yaml.org,2002:map", data, flow)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(_QuotedText, _Dumper.represent_quoted)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(dict, _Dumper.represent_dict)


def _fits_a_line(parts: Iterable[Any]) -> bool:
    parts = list(parts)
    flat = not any(isinstance(part, list | dict) or "\n" in str(part) for part in parts)
    return flat and sum(len(str(part)) + 2 for part in parts) <= 76


def dump(data: Mapping[str, Any]) -> str:
    """Write readable YAML that `load` gives back as it was."""
    dumper = {"Dumper": _Dumper, "sort_keys": False, "allow_unicode": True, "width": 100}
    return str(yaml.dump(dict(data), **dumper))  # type: ignore[call-overload]
