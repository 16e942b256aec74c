"""Choosing, from the versions that the sources hold, those that the user asked for."""

from collections.abc import Sequence

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.readers.columns import listed


def matching(wanted: str, labels: Sequence[str]) -> list[int]:
    """The labels that are this name or, failing that, hold it: gpt-4 finds openai/gpt-4."""
    folded = wanted.strip().casefold()
    for test in (
        lambda label: label == wanted,
        lambda label: label.casefold() == folded,
        lambda label: label.casefold().endswith((f"/{folded}", f":{folded}")),
        lambda label: folded in label.casefold(),
    ):
        if found := [index for index, label in enumerate(labels) if test(label)]:
            return found
    return []


def choose(labels: Sequence[str], policy: Policy, place: str | None) -> list[int]:
    """A, then what to compare with it. Of equal labels, A takes the first and B the last."""
    everything = range(len(labels))
    a = None if policy.a is None else _only(policy.a, "--a", labels, place)[0]
    if policy.b is None:
        return list(everything) if a is None else [a, *(i for i in everything if i != a)]
    b = _only(policy.b, "--b", labels, place)[-1]
    if a is None:
        return [*[i for i in everything if i != b][:1], b]
    if a == b:
        raise Error(
            f"--a and --b both name {labels[a]!r}",
            code="unknown_version",
            place=place,
            found=listed(labels),
            fix="name two different versions",
        )
    return [a, b]


def _only(wanted: str, option: str, labels: Sequence[str], place: str | None) -> list[int]:
    found = matching(wanted, labels)
    if len({labels[index] for index in found}) == 1:
        return found
    raise Error(
        f"{'more than one' if found else 'no'} version matches {option} {wanted!r}",
        code="unknown_version",
        place=place,
        found=listed(labels),
        fix=f"give {option} one of these",
    )
