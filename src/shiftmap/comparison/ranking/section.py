"""The sections on three or more versions: which to choose, their table, and their chart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shiftmap.comparison.findings import ComparedVersion, ComparisonFindings
from shiftmap.comparison.ranking.findings import Ranking
from shiftmap.comparison.sections import verdict, words
from shiftmap.comparison.sections.words import CALLS_PRICED, format_score, name_of
from shiftmap.report.blocks import (
    Block,
    Cell,
    Chart,
    Mark,
    Note,
    Series,
    Table,
    TableColumn,
    fit_axis,
)
from shiftmap.report.wording import count, listing

_MOST_NAMED = 3


def show_choice(pairs: Sequence[ComparisonFindings], ranking: Ranking | None) -> Iterator[Block]:
    """Name the best version, those that cannot be told from it, and the cheapest no worse."""
    if ranking is None:
        if pairs[0].is_tied_to_baseline:
            yield Note(
                "No version is named the best: --pairwise, --labels and --stop-early measure each"
                " against the baseline alone."
            )
        return
    versions = list(zip(_list_versions(pairs), ranking.versions, strict=True))
    best = next(version for version, _ in versions if version.label == ranking.best)
    text = f"{name_of(best)} scores best"
    if unusable := [name_of(own) for own, _ in versions if own.label in ranking.passed_over]:
        text += f", leaving aside {listing(unusable, _MOST_NAMED)}, whose data is unusable"
    if tied := [name_of(own) for own, rank in versions if rank.tied_with_best and own is not best]:
        text += f"; {listing(tied, _MOST_NAMED)} cannot be told from it"
    yield Note(f"{text}. {' '.join(_advise(pairs, ranking, best))}")


def _advise(
    pairs: Sequence[ComparisonFindings], ranking: Ranking, best: ComparedVersion
) -> Iterator[str]:
    versions, expense = _list_versions(pairs), ranking.cheapest_by
    obstacles = {rank.label: rank.obstacle for rank in ranking.versions}
    no_worse = f"shown to be no worse than it (margin: {words.format_margin(pairs[0])})"
    cheaper, cheapest = ("faster", "fastest") if expense == "latency" else ("cheaper", "cheapest")
    amounts = {own.label: getattr(own, expense) if expense else None for own in versions}
    priced = sorted(
        (own for own in versions if amounts[own.label] is not None),
        key=lambda own: (amounts[own.label] or 0, own.label != ranking.cheapest),
    )
    chosen = next((own for own in priced if own.label == ranking.cheapest), None)
    if chosen is None:
        others = [name_of(own) for own in versions if not obstacles[own.label] and own is not best]
        verb = "are" if others[1:] else "is"
        yield f"{listing(others, _MOST_NAMED) or 'No other version'} {verb} {no_worse}."
    elif chosen is not best:
        yield f"The {cheapest} that is {no_worse} is {name_of(chosen)}."
    elif priced[0] is best:
        yield f"It is also the {cheapest}."
    else:
        yield f"No {cheaper} version is {no_worse}."
    # Say what holds back those that a reader would otherwise pick.
    passed_over = [best, *priced[: priced.index(chosen) if chosen else None]]
    reasons = {name_of(own): obstacle for own in passed_over if (obstacle := obstacles[own.label])}
    if told := [f"{name} {reason}" for name, reason in reasons.items() if reason != "is worse"]:
        yield f"{'; '.join(told[:_MOST_NAMED])}."
    if priced and (unknown := [name_of(own) for own in versions if amounts[own.label] is None]):
        yield f"The {expense} of {listing(unknown, _MOST_NAMED)} is unknown."


def show_versions(pairs: Sequence[ComparisonFindings], ranking: Ranking | None) -> Iterator[Block]:
    """Give one table of all the versions, then a chart of them."""
    versions, first = _list_versions(pairs), pairs[0]

    def link_name(place: int) -> Cell:
        link = {"version": [versions[place].label]} if place else None
        return Cell(name_of(versions[place]), link=link)

    def describe_change(place: int) -> Cell:
        if not place:
            return Cell("the baseline")
        pair = pairs[place - 1]
        text = words.describe_change(pair, pair).replace(" points", "")
        moved = {"version": [pair.b.label], **words.MOVED}
        if (tone := words.write_headline(pair).tone) == "bad" and pair.verdict != "worse":
            text += "; worse in part"
        return Cell(text, tone, moved if pair.compared else None)

    def count_items(place: int) -> str:
        return f"{pairs[place - 1].compared:,}" if place and not are_items_alike else ""

    are_items_alike = len({pair.compared for pair in pairs}) == 1
    scores = [format_score(first.scale, score) for score in _list_scores(pairs)]
    costs = _fill_unknown([words.format_cost(own) for own in versions])
    latencies = _fill_unknown([words.format_latency(own) for own in versions])
    errors = [f"{own.errors:,}" if any(v.errors for v in versions) else "" for own in versions]
    columns: list[TableColumn[int]] = [
        TableColumn("Version", link_name),
        TableColumn("Items", count_items, numeric=True, optional=True),
        TableColumn("Score", scores.__getitem__, numeric=True),
        TableColumn("Best?", lambda place: _mark_best(ranking, place), optional=True),
        TableColumn("Change, points" if first.scale.in_points else "Change", describe_change),
        TableColumn(f"Per {CALLS_PRICED:,} calls", costs.__getitem__, numeric=True, optional=True),
        TableColumn("Latency", latencies.__getitem__, numeric=True, optional=True),
        TableColumn("Failed calls", errors.__getitem__, numeric=True, optional=True),
    ]
    footer = f"{words.name_interval(first)}s, corrected for {len(pairs)} comparisons."
    if are_items_alike:
        footer = f"{count(first.compared, 'item')}; {footer}"
    if ranking and sum(bool(rank.tied_with_best) for rank in ranking.versions) > 1:
        footer += ' "Maybe" cannot be told from the best.'
    yield from Table.of(range(len(versions)), columns, footer=footer)
    yield from _plot(pairs, ranking) or verdict.show_interval(*pairs)


def _list_versions(pairs: Sequence[ComparisonFindings]) -> list[ComparedVersion]:
    return [pairs[0].a, *(pair.b for pair in pairs)]


def _list_scores(pairs: Sequence[ComparisonFindings]) -> list[float | None]:
    """List each version's score. The baseline's is from the pair that has the most items."""
    fullest = max(pairs, key=lambda pair: pair.compared)
    baseline = None if fullest.scale.is_preference else fullest.a.score
    return [baseline, *(pair.b.score for pair in pairs)]


def _fill_unknown(cells: list[str]) -> list[str]:
    return [cell or "unknown" for cell in cells] if any(cells) else cells


def _mark_best(ranking: Ranking | None, place: int) -> Cell:
    if ranking is None:
        return Cell("")
    rank = ranking.versions[place]
    if rank.label == ranking.best:
        return Cell("leads")
    return Cell({True: "maybe", False: "no", None: "unknown"}[rank.tied_with_best])


def _plot(pairs: Sequence[ComparisonFindings], ranking: Ranking | None) -> list[Block]:
    """Plot the scores against cost and against latency; nothing if neither tells versions apart."""
    if ranking is None or ranking.cheapest_by is None:
        return []
    versions, scale = _list_versions(pairs), pairs[0].scale
    factor, unit = (100, "%") if scale.in_points else (1, "")
    costs = [None if own.cost is None else own.cost * CALLS_PRICED for own in versions]
    expenses = {
        f"Cost of {CALLS_PRICED:,} calls, US dollars": costs,
        "Mean latency, seconds": [own.latency for own in versions],
    }
    expenses = {title: amounts for title, amounts in expenses.items() if any(amounts)}
    across = [fit_axis(title, [0, *filter(None, amounts)]) for title, amounts in expenses.items()]
    series, scores = [], _list_scores(pairs)
    for place, (version, score) in enumerate(zip(versions, scores, strict=True)):
        if score is not None:
            text = ", ".join([format_score(scale, score), *words.list_expenses(version)])
            places = [amounts[place] for amounts in expenses.values()]
            is_tied = bool(ranking.versions[place].tied_with_best)
            mark = Mark("", score * factor, text, places=places, ringed=is_tied)
            series.append(Series(name_of(version), [mark]))
    top = (scores[[own.label for own in versions].index(ranking.best)] or 0) * factor
    limit = top + pairs[0].margin * factor * (1 if scale.lower_is_better else -1)
    values = [limit, *(line.marks[0].value for line in series)]
    title = "Score, lower is better" if scale.lower_is_better else "Score"
    axis = replace(fit_axis(title, values, unit=unit), shaded=(top, limit))
    caption = (
        "A ring marks the best and those that cannot be told from it. The shaded band is within"
        " the margin of the best. A version is left out where its figure is unknown."
    )
    return [Chart("scatter", "", axis, series, caption, across=across)]
