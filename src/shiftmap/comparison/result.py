"""The result of comparing versions, and what `--gate` and `--require` read from it."""

import shlex
from collections.abc import Sequence
from typing import Self

from pydantic import Field, computed_field

from shiftmap.comparison import findings
from shiftmap.comparison.behaviour import CALL_COUNTS, PERCENTILES
from shiftmap.comparison.ranking.findings import Ranking
from shiftmap.comparison.sections.words import describe_change, write_headline
from shiftmap.comparison.structure.gate import list_part_scopes, measure_macro_f1
from shiftmap.core.data_quality import has_repeats
from shiftmap.core.run import Notice
from shiftmap.report.blocks import Block, lay_out
from shiftmap.report.gate import RATES, WHOLE, score_groups, slice_groups
from shiftmap.report.result import Check, Result, Scope, Status, Verdict, widen_bounds

# A true 10-point drop spares every one of 10 items a third of the time, and of 30 items, 4%.
FEWEST_UNHARMED_ITEMS = 30

_BUDGETS = ("latency", "cost", "input_tokens", "output_tokens", "length")
_SCORED = ("accuracy", "win_rate", "score", "delta")
_WORST_FIRST: tuple[Verdict, ...] = ("worse", "inconclusive", "no_worse", "better")


class Comparison(findings.ComparisonFindings):
    """One version, B, against a baseline, A."""

    # A gate counts the items that B lacks as failed calls. This is the result if one is applied.
    under_gate: "Comparison | None" = Field(default=None, exclude=True, repr=False)
    # The result with unsure outputs counted as right. A requirement must hold in both.
    lenient: "Comparison | None" = Field(default=None, exclude=True, repr=False)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return write_headline(self).text

    def blocks(self) -> list[Block]:
        from shiftmap.comparison.sections.layout import SECTIONS  # JSON and gates need none

        return lay_out(self.of_first_score, SECTIONS)

    def checks(self) -> list[Check]:
        return _checks_of((self.under_gate or self).of_first_score)

    def scopes(self) -> list[Scope]:
        result = self.under_gate or self
        return widen_bounds(_scopes_of(result), result.lenient.scopes() if result.lenient else [])

    def without_verdict(self, doubt: Notice) -> Self:
        """Copy this result as one whose scores give no verdict, in the whole or in any part."""
        blank = {"verdict": "inconclusive"}
        update = {
            "slices": [part.model_copy(update=blank) for part in self.slices],
            **self.revise_parts(lambda _: "inconclusive"),
            "unusable": doubt,
            "nothing_worse": False,
            "reach": None,
            "warnings": [doubt, *self.warnings],
        }
        return self.model_copy(update={**blank, **update})


class Comparisons(Result):
    """Several versions, each against the first."""

    verdict: Verdict = Field(description="The least favourable of them.")
    ranking: Ranking | None = Field(default=None, description="Null if no best can be named.")
    comparisons: list[Comparison]

    @classmethod
    def of(cls, pairs: Sequence[Comparison], ranking: Ranking | None = None) -> Self:
        return cls(
            verdict=min((pair.verdict for pair in pairs), key=_WORST_FIRST.index),
            ranking=ranking,
            comparisons=list(pairs),
            warnings=list(dict.fromkeys(notice for pair in pairs for notice in pair.warnings)),
        )

    def blocks(self) -> list[Block]:
        from shiftmap.comparison.sections.layout import lay_out_several

        pairs = [pair.of_first_score for pair in self.comparisons]
        return list(lay_out_several(pairs, self.ranking, self.warnings))

    def checks(self) -> list[Check]:
        return [
            check.model_copy(update={"name": f"{pair.b.label}: {check.name}"})
            for pair in self.comparisons
            for check in pair.checks()
        ]

    def scopes(self) -> list[Scope]:
        return [scope for pair in self.comparisons for scope in pair.scopes()]


def _checks_of(result: Comparison) -> list[Check]:
    checks = [Check(name="overall", status=_status_of(result), reason=_explain_status(result))]
    for score in result.further_scores:
        own = result.of_score(score)
        if score.needs_direction:
            reason = "it moved, and --direction must say which way is good"
            checks.append(Check(name=score.name, status="unusable", reason=reason))
        elif score.unusable and not score.named:
            option = shlex.quote(f"{score.name}=none")
            reason = f"{score.unusable.message}; --direction {option} leaves it out"
            checks.append(Check(name=score.name, status="unusable", reason=reason))
        elif score.named or score.verdict == "worse":
            checks.append(
                Check(name=score.name, status=_status_of(own), reason=_explain_status(own))
            )
    for name, part in result.name_side_checks():
        if part.verdict == "worse":
            status: Status = "passed" if result.tolerates(part) else "failed"
            checks.append(Check(name=name, status=status, reason=describe_change(result, part)))
    return checks


def _status_of(result: Comparison) -> Status:
    if result.error_rate.rose:
        return "failed"
    if result.unusable:
        return "unusable"
    if result.verdict == "worse":
        return "passed" if result.tolerates(result) else "failed"
    if result.verdict != "inconclusive":
        return "passed"
    # A margin that the user gave is a claim to be certified, however few items got worse.
    is_enough = result.independent[0] >= FEWEST_UNHARMED_ITEMS and not result.margin_given
    return "passed" if result.nothing_worse and is_enough else "undecided"


def _explain_status(result: Comparison) -> str:
    if result.error_rate.rose:
        return "more calls fail"
    if result.unusable:
        return "the data is unusable"
    if _status_of(result) == "undecided" and result.reach:
        points = result.reach.margin_points
        certified = f"--margin {points:g}" if points < 100 else "no --margin under 100"
        _, noun = result.independent
        noun = "label" if result.labels and result.labels.unlabelled else noun
        reason = f"too few {noun}s to tell; they can certify {certified}"
        if result.nothing_worse and not result.margin_given:
            reason += f". That no item got worse is enough from {FEWEST_UNHARMED_ITEMS} {noun}s"
        return reason
    return describe_change(result, result)


def _scopes_of(result: Comparison) -> list[Scope]:
    failed = any(check.status == "failed" for check in result.checks())
    counts, calls = result.counts, max(result.a.calls, result.b.calls)
    means = {measure.name: measure.b for measure in result.behaviour.measures}
    whole = {
        **_score_quantities(
            result, result, result.b.score, counts.regressions, counts.improvements
        ),
        "items": result.compared,
        "flaky": counts.flaky if has_repeats(calls, result.items) else None,
        "errors": result.b.errors + result.b.scorer_errors,
        "error_rate": result.error_rate.b,
        "discovered": None if result.discovered is None else len(result.discovered),
        "macro_f1": measure_macro_f1(result),
        # A run checks its requirements before any call, when no class is known yet.
        **dict.fromkeys(("precision", "recall", "f1")),
        **{name: means.get(name) for name in (*_BUDGETS, *CALL_COUNTS, *RATES)},
        **{name: result.behaviour.percentiles.get(name) for name in PERCENTILES},
    }
    if failed:
        whole["verdict"] = "worse"
    elif whole["verdict"] and result.verdict == "worse":  # the margin allows every drop
        is_open = any(score.named and score.verdict == "inconclusive" for score in result.scores)
        whole["verdict"] = "inconclusive" if is_open else "no_worse"
    # Counts and means over the items before a stop say little of those after part.
    partial = result.stopping is not None and result.stopping.stopped
    if partial:
        whole = dict.fromkeys(whole) | {"verdict": whole["verdict"]}
    scored = _SCORED if result.scale.in_points else ()
    shares = frozenset({"error_rate", "p_value", "macro_f1", *RATES, *scored})
    return [
        Scope(result.b.label, (WHOLE,), whole, shares),
        *(
            Scope(
                f"{result.b.label}, {part.name}",
                slice_groups(part.column, part.value),
                _score_quantities(result, part, part.score_b, part.regressions, part.improvements)
                | {"items": part.items},
                shares,
            )
            for part in result.slices
            if not partial
        ),
        *(() if partial else list_part_scopes(result)),
        *(
            _scope_of_score(result, score, partial=partial)
            for score in result.scores
            # The only score needs no prefix, so a slice of the same name keeps it.
            if result.further_scores or all(part.value != score.name for part in result.slices)
        ),
    ]


def _scope_of_score(result: Comparison, score: findings.ScoreChange, *, partial: bool) -> Scope:
    own = result.of_score(score)
    quantities = _score_quantities(own, own, score.b, score.regressions, score.improvements)
    quantities["items"] = score.compared
    if partial:
        quantities = dict.fromkeys(quantities) | {"verdict": quantities["verdict"]}
    shares = frozenset({"p_value", *(_SCORED if score.scale.in_points else ())})
    return Scope(f"{result.b.label}, {score.name}", score_groups(score.name), quantities, shares)


def _score_quantities(
    result: Comparison,
    part: Comparison | findings.Slice,
    score: float | None,
    regressions: int,
    improvements: int,
) -> dict[str, float | str | None]:
    verdict: Verdict = "no_worse" if result.tolerates(part) else part.verdict
    quantities: dict[str, float | str | None] = {
        "verdict": verdict,
        "accuracy": score,
        "score": score,
        "delta": part.delta,
        "p_value": part.p_value,
        "regressions": regressions,
        "improvements": improvements,
    }
    if labels := result.labels:  # the scorer's own counts meet no requirement
        for name in ("regressions", "improvements"):
            quantities[name] = getattr(labels, name) if part is result else None
        if labels.kind == "winner" and labels.reading:  # winners say nothing of how many pass
            quantities |= dict.fromkeys(("accuracy", "score"))
    if result.scale.is_preference:
        quantities |= {"accuracy": None, "win_rate": score}
    return dict.fromkeys(quantities) if result.unusable else quantities
