"""What a comparison asks of the parts of its answers, be they fields, classes or nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from shiftmap.comparison.early_stop.sequential_comparison import SequentialTest
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.inference import PairedTest, SideChecks
from shiftmap.comparison.structure.findings import FieldDifference
from shiftmap.core.run import Notice
from shiftmap.report.evidence import Evidence
from shiftmap.stats.tally import Floats


@dataclass(frozen=True, eq=False)
class AnswerParts:
    """The parts of a comparison's answers. This base stands for answers that have none."""

    test: PairedTest

    def check(self) -> SideChecks:
        """Test each part."""
        return SideChecks([], lambda _: {})

    def list_warnings(self) -> list[Notice]:
        return []

    def list_differences(self, rows: pl.DataFrame) -> Sequence[list[FieldDifference]]:
        """List where each row's `output_a` and `output_b` differ, given its `expected`."""
        return [[] for _ in range(rows.height)]

    def list_facets(self, result: ComparisonFindings) -> Iterable[pl.Series]:
        """Give each unit's values of the columns that the report's links select on."""
        return ()

    def annotate(self, evidence: Evidence, result: ComparisonFindings) -> Evidence:
        """Add what the parts say of each item to the evidence."""
        if not (facets := list(self.list_facets(result))):
            return evidence
        units, names = self.test.scores.units.rename({"item": "id"}), [own.name for own in facets]
        index = evidence.index.join(
            units.hstack(facets), units.columns, "left", maintain_order="left"
        )
        return replace(evidence, index=index, facets=[*evidence.facets, *names])

    @cached_property
    def weights(self) -> Floats:
        """Each unit's weight: variants share an item, which after a stop stands for others."""
        test, items = self.test, self.test.scores.items
        shares: Floats = 1.0 / np.maximum(items.count(test.scores.scored), 1)[
            items.of_members()
        ].astype(float)
        return shares * test.weights if isinstance(test, SequentialTest) else shares
