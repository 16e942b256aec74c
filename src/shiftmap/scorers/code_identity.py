"""Telling whether a function that scores is still the same function."""

import dis
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType

_PLAIN = (str, bytes, int, float, type(None))


def code_digest(function: object) -> str:
    """Digest a function's code, the constants that it reads and the local functions it calls.

    What it assigns to, and what can change in place, is taken for its state and left out. So are
    files and other modules.
    """
    return hashlib.sha256(repr(list(_walk(function, set()))).encode()).hexdigest()[:16]


def _walk(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, tuple | frozenset):
        members = [list(_walk(member, seen)) for member in value]
        yield members if isinstance(value, tuple) else sorted(members, key=repr)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _walk(value.co_consts, seen)
    elif isinstance(value, partial):
        yield from _walk((value.func, value.args, *sorted(value.keywords.items())), seen)
    elif isinstance(value, FunctionType):
        if id(value) not in seen:
            seen.add(id(value))
            yield from _walk_function(value, seen)
    elif isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        own = getattr(value.__self__, "__dict__", {})
        read = _list_names_only_read(value.__func__.__code__)
        yield from _walk((value.__func__, *(own[name] for name in read if name in own)), seen)
    elif callable(value) and isinstance(call := value.__call__, MethodType):
        yield from _walk(call, seen)
    else:
        yield type(value).__name__


def _walk_function(function: FunctionType, seen: set[int]) -> Iterator[object]:
    code = function.__code__
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).items())
    yield from _walk((code, defaults), seen)
    closed = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            closed[name] = cell.cell_contents
    for name in _list_names_only_read(code):
        value = closed.get(name, function.__globals__.get(name))
        if name in closed or getattr(value, "__module__", None) in (None, function.__module__):
            yield from _walk(value, seen)


def _list_names_only_read(code: CodeType) -> list[str]:
    names: set[str] = set()
    assigned: set[str] = set()
    waiting = [code]
    while waiting:
        block = waiting.pop()
        names.update(block.co_names, block.co_freevars)
        stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        assigned.update(
            step.argval for step in dis.get_instructions(block) if step.opname in stores
        )
        waiting += (inner for inner in block.co_consts if isinstance(inner, CodeType))
    return sorted(names - assigned)
