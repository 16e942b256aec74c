"""Choosing, from the versions that the sources hold, the baseline and those to compare with it."""

from collections.abc import Sequence
from dataclasses import replace

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.readers.baseline import explain_order, find_baseline
from shiftmap.readers.files.source import stem
from shiftmap.readers.tables.columns import listed

_CHOOSE = "name the baseline with --a"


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


def list_namings(runs: Sequence[Run]) -> list[list[str]]:
    """The ways in which the runs are named, the most telling first: by tag, by file, by label."""
    files = [(run.info.source or "") if run.info.id is None else "" for run in runs]
    # A shell numbers its pipes downwards, as /dev/fd/63 and /dev/fd/62.
    files = ["" if path.startswith(("/dev/", "/proc/")) else path for path in files]
    files = [path[: path.rfind(stem(path))] + stem(path) for path in files]
    namings = [[run.info.version or "" for run in runs], files]
    telling = [names for names in namings if all(names) and len(set(names)) == len(runs)]
    is_labelled_by_file = all(run.label == stem(run.info.source or "") for run in runs)
    return telling if is_labelled_by_file else [*telling, [run.label for run in runs]]


def put_baseline_first(
    runs: Sequence[Run], namings: Sequence[Sequence[str]], place: str | None
) -> list[Run]:
    """Order versions that the user has not ordered, and record the evidence in the first."""
    position, reason = 0, runs[0].info.baseline_reason
    is_paired = reason is not None and [run.label for run in runs] == ["A", "B"]
    for names in () if is_paired else namings:
        found = find_baseline(names, fix=_CHOOSE, place=place)
        if found.evidence:
            position, reason = found
            break
    _check_coverage(runs, position, place)
    reason = reason or "it comes first (--a chooses another)"
    return [with_reason(runs[position], reason), *runs[:position], *runs[position + 1 :]]


def keep_given_order(runs: Sequence[Run], namings: Sequence[Sequence[str]]) -> list[Run]:
    """Leave the first as the baseline, with a warning if the names suggest the reverse."""
    first, *others = runs
    reason = "it was given first"
    for baseline, *candidates in namings:
        if against := next(
            filter(None, (explain_order(name, baseline) for name in candidates)), None
        ):
            message = (
                f"{first.label} is the baseline because it was given first, but {against}."
                " If they are the wrong way round, so is the verdict: give the baseline first."
            )
            first = first.with_notices(Notice("baseline_looks_newer", message))
            break
        if any(explain_order(baseline, name) for name in candidates):
            break
    return [with_reason(first, reason), *others]


def with_reason(run: Run, reason: str) -> Run:
    return replace(run, info=replace(run.info, baseline_reason=reason))


def _check_coverage(runs: Sequence[Run], position: int, place: str | None) -> None:
    """A stray version as the baseline would hide how the real ones differ from each other."""
    if len(runs) < 3:
        return
    sizes = [run.trials["item"].n_unique() for run in runs]
    if 2 * sizes[position] < (usual := sorted(sizes)[-2]):
        raise Error(
            f"the version {runs[position].label!r} would be the baseline, but has only"
            f" {sizes[position]:,} of the {usual:,} items that others have",
            code="ambiguous_baseline",
            place=place,
            found=listed(run.label for run in runs),
            fix="choose the versions with --a and --b, or delete its rows",
        )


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
