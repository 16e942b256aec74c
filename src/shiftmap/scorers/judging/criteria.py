"""Turning `--judge` and each `--criterion` into metrics."""

from pathlib import PurePath

from shiftmap.core.direction import given_way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.text import tell_apart
from shiftmap.readers.templates import read_template
from shiftmap.report.wording import excerpt
from shiftmap.scorers.judging.pairs import PREFERENCE
from shiftmap.scorers.metric import CRITERION

_LONGEST_NAME = 48
# Every question holds the criterion twice, so a file named by mistake would be dear.
LONGEST_CRITERION = 50_000
MOST_CRITERIA = 100


def with_criteria(policy: Policy, options: RunOptions) -> Policy:
    """Add a metric for each criterion, named for its file or else by the start of its text.

    With none, there must still be a metric, since the judge has no part in ready-made scores.
    """
    criteria = options.criterion
    if not (criteria or options.pairwise):
        return policy.updated(metric=policy.metric or "auto")
    templates = list(dict.fromkeys(map(read_template, criteria)))
    if len(templates) > MOST_CRITERIA:
        message = f"there can be at most {MOST_CRITERIA} criteria"
        raise Error(message, code="too_large", fix="join some, or leave some out")
    for each in templates:
        if not 0 < len(each.text.strip()) <= LONGEST_CRITERION:
            message = f"a criterion must have 1 to {LONGEST_CRITERION:,} characters"
            fix = "say what a good output does, such as 'is polite'"
            raise Error(message, code="invalid_option", place=each.file, fix=fix)
    names = [
        PurePath(each.file).stem if each.file else excerpt(each.text, _LONGEST_NAME)
        for each in templates
    ]
    kind = PREFERENCE if options.pairwise else CRITERION
    metrics = [
        {"type": kind, "name": name, "criterion": each.text.strip()}
        for name, each in zip(tell_apart(names, form="{} #{}"), templates, strict=True)
    ]
    if not options.pairwise:
        return policy.updated(metric=[*policy.metric, *metrics])
    metrics = metrics or [{"type": PREFERENCE}]
    is_rescaled = not policy.scorer and (policy.scale or policy.lower_is_better)
    if is_rescaled or any(given_way(name, policy) == "lower" for name in names or [PREFERENCE]):
        message = "--pairwise counts wins, which have no other scale or direction"
        raise Error(message, code="invalid_option", fix="say in --criterion what should win")
    return policy.updated(metric=[*metrics, *policy.metric])
