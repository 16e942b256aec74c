"""Choosing, from the versions that the sources hold, the baseline and those to compare with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.text import tell_apart
from shiftmap.readers.baseline import explain_order, find_baseline
from shiftmap.readers.columns import list_names
from shiftmap.readers.files.source import stem
from shiftmap.readers.tags import check_slices

ONLY_FIRST = "it comes first (--a chooses another)"
_CHOOSE = "name the baseline with --a"


def choose_versions(runs: Sequence[Run], policy: Policy, *, in_order: bool = False) -> list[Run]:
    """Choose the versions that the policy asks for, with the baseline first and the reason why."""
    namings = _list_namings(runs)
    runs = _with_distinct_labels(runs)
    labels = [run.label for run in runs]
    wanted = [name for name in (policy.a, policy.b) if name is not None]
    if not all(match_labels(name, labels) for name in wanted):
        labels = [run.info.target or run.label for run in runs]
    places = {run.info.source for run in runs}
    place = places.pop() if len(places) == 1 else None
    order = _choose_positions(labels, policy, place)
    if policy.a is not None:
        chosen = [
            with_reason(runs[order[0]], "--a names it"),
            *(runs[index] for index in order[1:]),
        ]
    elif len(order) < 2:
        chosen = [runs[index] for index in order]
    else:
        last = [] if policy.b is None else order[-1:]
        eligible = [index for index in range(len(runs)) if index not in last]
        chosen = [runs[index] for index in eligible]
        namings = [[names[index] for index in eligible] for names in namings]
        if last and len(chosen) == 1:
            chosen = [with_reason(chosen[0], "--b names the other")]
        elif not in_order:
            chosen = _put_baseline_first(chosen, namings, place)
        elif place is None or not chosen[0].info.baseline_reason:  # else one source ordered them
            chosen = _keep_given_order(chosen, namings)
        if last:
            chosen = [chosen[0], runs[last[0]]]
    check_slices(list(dict.fromkeys(tag for run in chosen for tag in run.tags)), policy, place)
    return chosen


def choose_one_from_each(groups: Sequence[Sequence[Run]], policy: Policy) -> list[Run]:
    """Take a version from each source, where all hold the same ones, as promptfoo's runs do."""
    if policy.a is None and policy.b is None:
        raise Error(
            "these files each hold several versions",
            code="unknown_version",
            found=list_names(dict.fromkeys(run.label for group in groups for run in group)),
            fix="choose the first file's with --a, and the second file's with --b;"
            " if the column does not name versions, add --column version=",
        )
    runs = []
    for index, group in enumerate(groups):
        wanted = (policy.a or policy.b) if index == 0 else (policy.b or policy.a)
        labels = [run.label for run in group]
        runs.append(group[_choose_positions(labels, Policy(a=wanted), group[0].info.source)[0]])
    return runs


def order_within_source(runs: Sequence[Run]) -> list[Run]:
    """Put the baseline first among the versions that one source holds."""
    return _put_baseline_first(runs, _list_namings(runs), runs[0].info.source)


def match_labels(wanted: str, labels: Sequence[str]) -> list[int]:
    """Find the labels that are this name or, failing that, hold it: gpt-4 finds openai/gpt-4."""
    folded = wanted.strip().casefold()
    for test in (
        lambda label: label == wanted,
        lambda label: label.casefold() == folded,
        lambda label: label.casefold().endswith((f"/{folded}", f":{folded}")),
        lambda label: folded in label.casefold(),
    ):
        if matches := [index for index, label in enumerate(labels) if test(label)]:
            return matches
    return []


def with_reason(run: Run, reason: str) -> Run:
    """Record why this run is the baseline."""
    return replace(run, info=replace(run.info, baseline_reason=reason))


def _with_distinct_labels(runs: Sequence[Run]) -> list[Run]:
    """Tell `old/results.csv` from `new/results.csv`, and two logs of one model."""
    paths = [PurePath(run.info.source or "") for run in runs]
    labels = tell_apart(
        [run.label for run in runs],
        [run.info.version or "" for run in runs],
        [f"run {run.info.id}" if run.info.id else "" for run in runs],
        [stem(path.name) for path in paths],
        [path.parent.name for path in paths],
        [path.name for path in paths],
        [str(number) for number in range(1, len(runs) + 1)],
    )
    return [
        run if label == run.label else replace(run, info=replace(run.info, label=label))
        for run, label in zip(runs, labels, strict=True)
    ]


def _choose_positions(labels: Sequence[str], policy: Policy, place: str | None) -> list[int]:
    """Find A, then what to compare with it. Of equal labels, A takes the first and B the last."""
    everything = range(len(labels))
    a = None if policy.a is None else _match_one_label(policy.a, "--a", labels, place)[0]
    if policy.b is None:
        return list(everything) if a is None else [a, *(i for i in everything if i != a)]
    b = _match_one_label(policy.b, "--b", labels, place)[-1]
    if a is None:
        return [*[i for i in everything if i != b][:1], b]
    if a == b:
        raise Error(
            f"--a and --b both name {labels[a]!r}",
            code="unknown_version",
            place=place,
            found=list_names(labels),
            fix="name two different versions",
        )
    return [a, b]


def _match_one_label(
    wanted: str, option: str, labels: Sequence[str], place: str | None
) -> list[int]:
    matches = match_labels(wanted, labels)
    if len({labels[index] for index in matches}) == 1:
        return matches
    raise Error(
        f"{'more than one' if matches else 'no'} version matches {option} {wanted!r}",
        code="unknown_version",
        place=place,
        found=list_names(labels),
        fix=f"give {option} one of these",
    )


def _list_namings(runs: Sequence[Run]) -> list[list[str]]:
    """List the ways in which the runs are named, the most telling first: tag, file, label."""
    files = [(run.info.source or "") if run.info.id is None else "" for run in runs]
    # A shell numbers its pipes downwards, as /dev/fd/63 and /dev/fd/62.
    files = ["" if path.startswith(("/dev/", "/proc/")) else path for path in files]
    files = [path[: path.rfind(stem(path))] + stem(path) for path in files]
    namings = [[run.info.version or "" for run in runs], files]
    telling = [names for names in namings if all(names) and len(set(names)) == len(runs)]
    is_labelled_by_file = all(run.label == stem(run.info.source or "") for run in runs)
    return telling if is_labelled_by_file else [*telling, [run.label for run in runs]]


def _put_baseline_first(
    runs: Sequence[Run], namings: Sequence[Sequence[str]], place: str | None
) -> list[Run]:
    """Order versions that the user has not ordered, and record the evidence in the first."""
    position, reason = 0, runs[0].info.baseline_reason
    is_paired = reason is not None and [run.label for run in runs] == ["A", "B"]
    for names in () if is_paired else namings:
        choice = find_baseline(names, fix=_CHOOSE, place=place)
        if choice.evidence:
            position, reason = choice
            break
    _check_coverage(runs, position, place)
    reason = reason or ONLY_FIRST
    return [with_reason(runs[position], reason), *runs[:position], *runs[position + 1 :]]


def _keep_given_order(runs: Sequence[Run], namings: Sequence[Sequence[str]]) -> list[Run]:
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


def _check_coverage(runs: Sequence[Run], position: int, place: str | None) -> None:
    """Refuse a stray version as the baseline, which would hide how the real ones differ."""
    if len(runs) < 3:
        return
    sizes = [run.trials["item"].n_unique() for run in runs]
    if 2 * sizes[position] < (usual := sorted(sizes)[-2]):
        raise Error(
            f"the version {runs[position].label!r} would be the baseline, but has only"
            f" {sizes[position]:,} of the {usual:,} items that others have",
            code="ambiguous_baseline",
            place=place,
            found=list_names(run.label for run in runs),
            fix="choose the versions with --a and --b, or delete its rows",
        )
