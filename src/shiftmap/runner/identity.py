"""What a run records of itself, and the fingerprint that decides whether another may resume it."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shiftmap.core.options import RunOptions
from shiftmap.core.run import Plan, Provenance
from shiftmap.core.target import Target
from shiftmap.core.text import tell_apart
from shiftmap.targets.python.dependencies import ask_git


def identify(
    plans: Sequence[Plan], targets: Sequence[Target], labels: Sequence[str], options: RunOptions
) -> list[tuple[Provenance, str]]:
    """Give each run's provenance, and a digest of what it asks that leaves out the user's code."""
    commit = git_commit()
    digests = {plan: _digest_plan(plan) for plan in set(plans)}
    seen: Counter[str] = Counter()
    infos = []
    for plan, target, label in zip(plans, targets, number_equal_labels(labels), strict=True):
        info = replace(
            plan.info,
            label=label,
            target=target.info.name,
            simulated=target.info.simulated,
            settings={**plan.info.settings, **target.info.settings},
            project=options.project or plan.info.project,
            version=options.version or plan.info.version,
            planned_calls=plan.trials.height,
            commit=commit,
        )
        is_python = target.info.name.startswith("python:")
        code = commit if is_python else None
        whom = [info.target, target.info.fingerprint or info.settings, plan.info.settings, code]
        decisive = json.dumps(
            [digests[plan], whom, info.project, info.version], sort_keys=True, default=str
        )
        seen[decisive] += 1  # one target named twice is two independent runs
        fingerprint = hashlib.sha256(f"{decisive}{seen[decisive]}".encode()).hexdigest()
        asked = [digests[plan], info.target, info.settings, info.project, info.version]
        text = json.dumps([*asked, seen[decisive]], sort_keys=True, default=str)
        request = hashlib.sha256(text.encode()).hexdigest() if is_python else fingerprint
        infos.append((replace(info, fingerprint=fingerprint), request))
    return infos


def number_equal_labels(labels: Sequence[str]) -> list[str]:
    return tell_apart(labels, form="{} #{}")


def git_commit() -> str | None:
    """Give the working folder's commit, if it is in a repository."""
    return ask_git(Path(), "rev-parse", "--verify", "--quiet", "HEAD") or None


def _digest_plan(plan: Plan) -> str:
    info = plan.info
    # The spec is left out: a change in how answers are judged is no reason to buy them again.
    head = [info.kind, info.prompt, info.system, plan.schema, plan.most_follow_ups]
    digest = hashlib.sha256(json.dumps(head, sort_keys=True, default=str).encode())
    trials = plan.trials
    if "tools" in trials.columns and not trials["tools"].count():
        trials = trials.drop("tools")  # so that a run of release 0.1.0 is still resumed
    for part in trials.iter_slices(10_000):
        digest.update(part.write_ndjson().encode())
    return digest.hexdigest()
