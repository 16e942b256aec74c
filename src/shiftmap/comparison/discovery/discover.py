"""Where the search for worse groups joins a comparison, and when it is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shiftmap.comparison.discovery.findings import DiscoveredGroup, name_group_facet
from shiftmap.comparison.evidence import UnitMarks
from shiftmap.comparison.inference import FixedTest, PairedTest
from shiftmap.comparison.result import Comparison
from shiftmap.core.options import Policy
from shiftmap.core.parallel import in_background
from shiftmap.core.run import Run
from shiftmap.core.schema import Flag
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS
from shiftmap.stats.tally import Booleans

if TYPE_CHECKING:
    from shiftmap.comparison.discovery.search import GroupSearch
    from shiftmap.store.store import StoreLike

# Of a comparison's 5%, so that a few hundred trials of an unchanged model also show under 5%.
_SHARE_OF_ALPHA = 0.7


@dataclass(frozen=True, eq=False)
class FoundGroup:
    """A discovered group, with the test of its score and a mark for each of that test's units."""

    group: DiscoveredGroup
    test: PairedTest
    units: Booleans


def keep_vectors(policy: Policy, store: "StoreLike") -> Policy:
    """Give the policy whose embedder, if it is paid for, keeps its vectors in the store."""
    if not (policy.embedder and policy.discover):
        return policy
    from shiftmap.comparison.discovery.meaning import with_kept_vectors

    return with_kept_vectors(policy, store)


class Discovery:
    """The searches of one command, which share an embedder."""

    def __init__(self, policy: Policy) -> None:
        self._embed = None
        if policy.embedder and policy.discover:
            from shiftmap.comparison.discovery.meaning import InputEmbedder

            self._embed = InputEmbedder(policy.embedder)

    def try_embedder(self, planned: Run) -> None:
        """Raise now what the embedder would otherwise raise after the answers were paid for."""
        if self._embed:
            self._embed.check_count(planned.trials["item"].n_unique())
            self._embed(planned.trials["input"].head(1).cast(str).fill_null(""))

    def start(self, tests: Sequence[PairedTest]) -> Callable[[Comparison], list[FoundGroup] | None]:
        """Start to search each named score. Call the result for the groups, or None if invalid."""
        if not all(map(_can_search, tests)):
            return lambda _: None
        # A user's embedder stays on the command's thread, and is not paid if the data is unusable.
        rows = 0 if self._embed else tests[0].scores.units.height
        searches = [in_background(partial(self._search, test), rows) for test in tests]
        return partial(_find_groups, tests, searches)

    def _search(self, test: PairedTest) -> "GroupSearch | None":
        scores = test.scores
        changes = scores.changes if scores.even_changes is None else scores.even_changes
        if (unsure := scores.flagged(Flag.UNSURE)).any():  # a change that rests on one may be none
            changes = np.where(unsure & scores.scored, 0.0, changes)
        if np.count_nonzero(changes < 0) < MIN_DIFFERING_ITEMS:
            return None
        from shiftmap.comparison.discovery.search import GroupSearch

        if self._embed:
            self._embed.check_count(int(scores.scored.sum()))
        return GroupSearch(test, changes, self._embed)


def _find_groups(
    tests: Sequence[PairedTest],
    searches: "Sequence[Callable[[], GroupSearch | None]]",
    result: Comparison,
) -> list[FoundGroup] | None:
    if result.unusable or any(score.named and score.unusable for score in result.scores):
        return None
    found = []
    for test, search in zip(tests, (wait() for wait in searches), strict=True):
        if search is None:
            continue
        from shiftmap.comparison.discovery.describing import describe_group, mark_units

        level = _SHARE_OF_ALPHA * test.alpha / len(tests)
        chosen = list(search.choose(result.slices if test is tests[0] else (), level))
        found += [
            FoundGroup(describe_group(test, candidate, units, tests[0]), test, units)
            for candidate, units in zip(chosen, mark_units(search, chosen), strict=True)
            if test.scores.changes[units].sum() < 0
        ]
    return sorted(found, key=lambda own: own.group.had_more_to_lose)


def with_groups(result: Comparison, found: Sequence[FoundGroup] | None) -> Comparison:
    """Put the groups in a result, and in the one that a gate reads unless that is unusable."""
    if found is None or result.unusable:
        return result
    gated = result.under_gate and with_groups(result.under_gate, found)
    return result.model_copy(
        update={"discovered": [own.group for own in found], "under_gate": gated}
    )


def mark_groups(found: Sequence[FoundGroup]) -> list[UnitMarks]:
    return [
        UnitMarks(
            name_group_facet(place), own.group.description, own.test.scores.units.filter(own.units)
        )
        for place, own in enumerate(found)
    ]


def _can_search(test: PairedTest) -> bool:
    """Flipping signs is valid neither after an early stop nor for scores that labels correct.

    Items with variants are left to their map, and bare scores have nothing to be grouped by.
    """
    has_variants = test.scores.items.codes is not None
    runs = [side.run for side in test.scores.sides]
    is_bare = not any(run.tags or run.has("input") or run.has("expected") for run in runs)
    is_valid = type(test) is FixedTest and not test.stopping
    return test.policy.discover and is_valid and not (has_variants or is_bare)
