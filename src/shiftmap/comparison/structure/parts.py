"""Choosing the parts that a comparison's answers have."""

from collections.abc import Callable
from functools import partial

from shiftmap.comparison.inference import PairedTest
from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.comparison.structure.base import AnswerParts


def prepare_tools(scores: PairedScores) -> Callable[[PairedTest], AnswerParts]:
    """Mark the tools that the versions call, once for every reading of their scores."""
    if not scores.b.run.has("calls"):
        return AnswerParts
    from shiftmap.comparison.tools.marks import mark_tools
    from shiftmap.comparison.tools.table import ToolComparison

    return partial(ToolComparison, marks=mark_tools(scores))


def find_parts(test: PairedTest) -> AnswerParts:
    """Find the fields or classes of the answers, going by what `auto` took them to be."""
    scores, policy = test.scores, test.policy
    if policy.labels:
        from shiftmap.comparison.labels.agreement import LabelParts
        from shiftmap.comparison.labels.corrected import CorrectedTest

        assert isinstance(test, CorrectedTest)
        return LabelParts(test)
    column = scores.b.run.info.answers
    is_right_or_wrong = not (scores.scale.graded or scores.scale.lower_is_better)
    if column is None or not is_right_or_wrong or not scores.scored.any():
        return AnswerParts(test)
    if column.has_classes:
        from shiftmap.comparison.structure.classes import ClassComparison

        return ClassComparison(test, column.labels)
    # One who names the part of a document that counts is not held to its other parts.
    if column.has_fields and policy.field is None and policy.extract is None:
        from shiftmap.comparison.structure.fields import FieldComparison

        return FieldComparison(test)
    return AnswerParts(test)
