"""Draw the items that are most worth labelling, and write them as a blind sheet."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from shiftmap.api.compare import VersionSource, read_with_options
from shiftmap.comparison.findings import Scale
from shiftmap.comparison.groups import has_variants
from shiftmap.comparison.labels.blind_sheet import make_sheet
from shiftmap.comparison.labels.drawing import draw_items
from shiftmap.comparison.paired_scores import PairedScores, scores_of
from shiftmap.comparison.scale import find_directed_scale, find_scale
from shiftmap.core.errors import Error
from shiftmap.core.options import METRICS, Policy, RunOptions
from shiftmap.core.run import Run
from shiftmap.readers.assemble import exclude_declined
from shiftmap.readers.cells import trim
from shiftmap.readers.columns import is_main_score
from shiftmap.readers.labels.frame import LABELS, Labels
from shiftmap.readers.labels.merge import load_labels, read_labels
from shiftmap.report.render.sheet import BlindSheet
from shiftmap.report.report import open_to_write
from shiftmap.scorers.judging.pairs import PREFERENCE, face_baseline
from shiftmap.scorers.selection import with_shared_scores

if TYPE_CHECKING:
    from shiftmap.store.store import StoreLike

# Weeks of one person's work, and about as much as a browser keeps the progress of.
MOST_ITEMS = 10_000


def draw_sheet(
    sources: Sequence[VersionSource],
    count: int,
    labels: Sequence[str],
    store: "StoreLike" = None,
    **options: Any,
) -> BlindSheet:
    """Read and score the sources as `compare` does, and draw `count` items that lack labels."""
    if not 1 <= count <= MOST_ITEMS:
        message = f"a sheet holds from 1 to {MOST_ITEMS:,} items"
        raise Error(message, code="invalid_option", fix="change --count")
    runs, policy, calling = read_with_options(sources, None, store, options)
    _check_runs(runs)
    runs, policy = _score_runs(runs, policy, calling, store)
    scale = find_directed_scale(runs, policy)
    is_scored = any(scores_of(run)["value"].count() for run in runs)
    if not is_scored:
        runs = [_score_alike(run, scale) for run in runs]
    pairs = [PairedScores.of([face_baseline(runs[0], run), run], scale) for run in runs[1:]]
    earlier = read_labels(labels, runs) if labels else Labels(LABELS.to_frame(), "number")
    done = earlier.frame
    asked: Scale | None = scale
    # Labels of two kinds cannot be combined, so further ones are of the kind that is there.
    if earlier.kind == "winner":
        asked = None
    elif done.height:
        own = find_scale([done["label"]], Policy())
        asked = scale if own.graded == scale.graded else own
    elif scale.is_preference or not (is_scored or policy.scale):
        asked = None if len(runs) == 2 else find_scale([done["label"]], Policy(scale=(1, 5)))
    if asked is None and len(runs) > 2:
        raise Error("a winner is of two versions", fix="choose the two with --a and --b")
    items = draw_items(pairs, done, count, policy.seed)
    if items.is_empty():
        raise Error(
            "there is nothing left to label" if done.height else "there is nothing to label",
            found="no unlabelled item that the versions both answered, and answered differently",
        )
    criterion = _find_criterion(runs[0], policy)
    return make_sheet(runs, items, asked, criterion, follows_scores=is_scored and len(pairs) == 1)


def save_sheet(sheet: BlindSheet, path: Path) -> Path:
    """Write the sheet, and give the file that will hold its labels."""
    is_page = path.suffix.lower() != ".csv"
    labels = path.with_name(f"{path.stem}-labels.csv") if is_page else path
    content = sheet.to_html(labels.name) if is_page else sheet.to_csv()
    if path.is_file() and path.read_bytes() != content and (is_page or not _is_blank_sheet(path)):
        reason = "a browser may hold labels for it" if is_page else "it is not a blank sheet"
        raise Error(f"this file exists, and {reason}", place=str(path), fix="use another name")
    with open_to_write(path) as file:
        file.write(content)
    return labels


def _check_runs(runs: Sequence[Run]) -> None:
    if len(runs) < 2:
        raise Error("a sheet needs two versions", fix="give the sources that compare would take")
    for run in runs:
        if not run.has("output"):
            fix = "name their column with --column output=NAME"
            raise Error(f"{run.label} has no outputs to label", place=run.info.source, fix=fix)
        if has_variants(run) or run.info.kind == "evaluation":
            raise Error(f"{run.label} is a map or an evaluation, and those take no labels")


def _score_runs(
    runs: Sequence[Run], policy: Policy, calling: RunOptions | None, store: "StoreLike"
) -> tuple[list[Run], Policy]:
    """Score as `compare` will, which then finds a judge's verdicts in the store."""
    if not (calling and calling.judge):
        return exclude_declined(with_shared_scores(runs, policy)), policy
    from shiftmap.api.judged import score_with_judge

    scored, policy, context = score_with_judge(runs, policy, calling, store)
    # Items that are judged later would have had no chance of being drawn.
    if context.judge_in_use and (unfinished := context.judge_in_use.warn_unfinished()):
        raise Error("no sheet was drawn", code="judging_unfinished", found=unfinished[0].message)
    return exclude_declined(scored), policy


def _score_alike(run: Run, scale: Scale) -> Run:
    """Give every output one score, so that where nothing scores them they make one stratum."""
    scores = pl.DataFrame({"value": pl.repeat(float(scale.high), run.trials.height, eager=True)})
    return replace(run, scores={run.info.scorer or "": scores})


def _find_criterion(run: Run, policy: Policy) -> str | None:
    """Say what the scorer looks for, unless that is just a right answer."""
    name = run.info.scorer or ""
    for metric in policy.metric:
        if isinstance(metric, Mapping) and metric.get("name") == name and "criterion" in metric:
            return str(metric["criterion"])
    is_plain = name.partition(",")[0] in (*METRICS, PREFERENCE) or is_main_score(name, paired=True)
    return None if is_plain else name.rpartition(":")[2]


def _is_blank_sheet(path: Path) -> bool:
    with suppress(Error):
        cells = load_labels(path)[1]
        labels = cells.select(pl.col(r"^(label_\d+|winner)$"))
        is_sheet = labels.width > 0 and cells.columns[-2:] == ["instructions", "key"]
        return is_sheet and not any(trim(column).count() for column in labels)
    return False
