"""The section on scores: a row for each, where there are several."""

from collections.abc import Iterator, Sequence
from functools import partial

from shiftmap.comparison.findings import ComparisonFindings, ScoreChange
from shiftmap.comparison.scores.pass_k import describe_pass_k
from shiftmap.comparison.sections import words
from shiftmap.comparison.sections.words import format_change, format_score
from shiftmap.report.blocks import DETAIL, TERMINAL, Block, Cell, Note, Table, TableColumn
from shiftmap.report.evidence import score_facet
from shiftmap.report.wording import excerpt, listing

_MOST_LISTED = {DETAIL: 100, TERMINAL: 12}
_MOST_ACROSS = 5
_LONGEST_NAME = 40


def show_scores(result: ComparisonFindings) -> Iterator[Block]:
    if len(result.scores) < 2:
        return

    def link_moved(score: ScoreChange) -> Cell:
        is_first = score is result.scores[0]
        link = words.MOVED if is_first else {score_facet(score.name): ["fell", "rose"]}
        return Cell(_format_delta(score), link=link)

    def count_items(score: ScoreChange) -> str:
        return "" if score.compared == result.compared else f"{score.compared:,}"

    name_a, name_b = words.name_columns(result)
    columns: list[TableColumn[ScoreChange]] = [
        TableColumn("Score", lambda score: excerpt(score.name, _LONGEST_NAME)),
        TableColumn("Verdict", _verdict_of),
        TableColumn("Items", count_items, numeric=True, optional=True),
        TableColumn(name_a, lambda score: format_score(score.scale, score.a), numeric=True),
        TableColumn(name_b, lambda score: format_score(score.scale, score.b), numeric=True),
        TableColumn("Change", link_moved, numeric=True),
        TableColumn(words.name_interval(result), _format_interval, numeric=True),
        TableColumn("Scale", _describe_scale),
    ]
    rows = sorted(
        result.scores, key=lambda score: (not score.named, not (score.named or _stands_out(score)))
    )
    title = "Scores"
    if not all(score.named for score in rows):
        named = listing([score.name for score in rows if score.named], 3)
        title += f" (chiefly {named}; the others count only if they get worse)"
    yield from Table.of(rows, columns, _MOST_LISTED, title=title)
    yield Note(f"The figures that follow are for {excerpt(result.scores[0].name, _LONGEST_NAME)}.")


def show_pass_k(result: ComparisonFindings) -> Iterator[Block]:
    a, b = words.name_of(result.a), words.name_of(result.b)
    for place, score in enumerate(result.scores):
        name = excerpt(score.name, _LONGEST_NAME) if result.scores[1:] else ""
        if text := describe_pass_k([(a, score.pass_k["a"]), (b, score.pass_k["b"])], name):
            yield Note(text, media=DETAIL) if place else Note(text)


def tabulate_across(pairs: Sequence[ComparisonFindings]) -> list[Table]:
    """Tabulate the further scores' changes for several versions, those that stand out first."""
    further = [score for pair in pairs for score in pair.further_scores]
    further.sort(key=lambda score: not _stands_out(score))
    names = list(dict.fromkeys(score.name for score in further))

    def describe(name: str, pair: ComparisonFindings) -> Cell | str:
        score = next((score for score in pair.scores if score.name == name), None)
        if score is None or not _stands_out(score):
            return _format_delta(score) if score else ""
        return Cell(f"{_format_delta(score)} {_verdict_of(score).text}", _verdict_of(score).tone)

    columns: list[TableColumn[ComparisonFindings]] = [
        TableColumn("Version", lambda pair: words.name_of(pair.b)),
        *(
            TableColumn(excerpt(name, _LONGEST_NAME), partial(describe, name))
            for name in names[:_MOST_ACROSS]
        ),
    ]
    footer = f"And {len(names) - _MOST_ACROSS:,} more scores." if names[_MOST_ACROSS:] else ""
    return Table.of(pairs if names else [], columns, title="Other scores' changes", footer=footer)


def _stands_out(score: ScoreChange) -> bool:
    return score.verdict in ("worse", "better") or score.needs_direction


def _format_delta(score: ScoreChange) -> str:
    return "" if score.delta is None else format_change(score.scale, score.delta)


def _format_interval(score: ScoreChange) -> str:
    return words.format_interval(score.scale, score.interval) if score.interval else ""


def _verdict_of(score: ScoreChange) -> Cell:
    if score.needs_direction or score.unusable:
        return Cell("moved" if score.needs_direction else "no verdict", "unknown")
    word, tone = words.VERDICTS[score.verdict]
    return Cell(word, tone if score.named or _stands_out(score) else "plain")


def _describe_scale(score: ScoreChange) -> str:
    scale = score.scale
    if scale.is_preference:
        return "win rate"
    text = f"{scale.low:.4g} to {scale.high:.4g}" if scale.graded else "points"
    if scale.direction_reason is None and not score.named:
        return f"{text}, no direction"
    return f"{text}, lower is better" if scale.lower_is_better else text
