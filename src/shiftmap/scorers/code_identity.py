"""Telling whether a function that scores is still the same function."""

import dis
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType

_PLAIN = (str, bytes, int, float, type(None))


def code_digest(function: object) -> str:
    """Of its code, the constants that it reads, and the functions of its module that it calls.

    What it assigns to, and what can change in place, is taken for its state and left out. So are
    files and other modules.
    """
    return hashlib.sha256(repr(list(_parts(function, set()))).encode()).hexdigest()[:16]


def _parts(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, tuple | frozenset):
        members = [list(_parts(member, seen)) for member in value]
        yield members if isinstance(value, tuple) else sorted(members, key=repr)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, partial):
        yield from _parts((value.func, value.args, *sorted(value.keywords.items())), seen)
    elif isinstance(value, FunctionType):
        if id(value) not in seen:
            seen.add(id(value))
            yield from _function_parts(value, seen)
    elif isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
        own = getattr(value.__self__, "__dict__", {})
        read = _only_read(value.__func__.__code__)
        yield from _parts((value.__func__, *(own[name] for name in read if name in own)), seen)
    elif callable(value) and isinstance(call := value.__call__, MethodType):
        yield from _parts(call, seen)
    else:
        yield type(value).__name__


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[object]:
    code = function.__code__
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).items())
    yield from _parts((code, defaults), seen)
    closed = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            closed[name] = cell.cell_contents
    for name in _only_read(code):
        value = closed.get(name, function.__globals__.get(name))
        if name in closed or getattr(value, "__module__", None) in (None, function.__module__):
            yield from _parts(value, seen)


def _only_read(code: CodeType) -> list[str]:
    names: set[str] = set()
    assigned: set[str] = set()
    waiting = [code]
    while waiting:
        each = waiting.pop()
        names.update(each.co_names, each.co_freevars)
        stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        assigned.update(it.argval for it in dis.get_instructions(each) if it.opname in stores)
        waiting += (it for it in each.co_consts if isinstance(it, CodeType))
    return sorted(names - assigned)
