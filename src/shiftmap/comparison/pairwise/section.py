"""The sections of a pairwise comparison: wins and losses, and the judge's leanings."""

from collections.abc import Iterator

from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.pairwise.findings import PairwiseTally
from shiftmap.comparison.sections.words import name_of
from shiftmap.report.blocks import Block, Cell, Figure, Note
from shiftmap.report.wording import count, excerpt, percent

OUTCOMES = {1.0: Cell("won", "good"), 0.5: Cell("tie"), 0.0: Cell("lost", "bad")}  # a `Key.scores`


def list_figures(tally: PairwiseTally) -> list[Figure]:
    """Give the figures that stand in place of each version's score."""

    def make_figure(label: str, pairs: int, change: str, detail: str) -> Figure:
        return Figure(label, Cell(f"{pairs:,}", link={"change": [change]}), detail)

    ties = f"{tally.identical:,} identical, {count(tally.inconsistent, 'contradiction')}"
    return [
        make_figure("Wins", tally.wins, "improvement", f"win rate {percent(tally.win_rate)}"),
        make_figure("Ties", tally.ties, "unchanged", ties),
        make_figure("Losses", tally.losses, "regression", ""),
    ]


def show_leanings(result: ComparisonFindings, *, with_counts: bool = False) -> Iterator[Block]:
    """Say, for each preference, how far place and length went with the judge's choice."""
    for score in result.scores:
        if not (tally := score.pairwise) or not tally.judged:
            continue
        text = (
            f"The judge saw {count(tally.judged, 'pair')} in both orders, and contradicted itself"
            f" on {tally.inconsistent:,}."
        )
        if tally.first_win_rate is not None:
            text += (
                f" Position bias: it chose the first answer {percent(tally.first_win_rate, 0)} of"
                " the time, where 50% is fair."
            )
        if tally.longer_win_rate is not None:
            text += f" The longer answer won {percent(tally.longer_win_rate, 0)} of the time."
        if with_counts or result.scores[1:] or result.labels:
            text = (
                f"In {excerpt(score.name, 60)}, {name_of(result.b)} has {tally.describe()}. {text}"
            )
        yield Note(text)
