"""The rows behind a result: one shape for `--items`, the item browser and MCP's paging."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from shiftmap.answers.kinds.spans import OutputReader, restore_answers
from shiftmap.core.errors import Error
from shiftmap.core.run import Run
from shiftmap.core.schema import CONTEXT, tag_column

SIDES = ("a", "b")
# Between the values of repeats that differ. A link selects such a row by any one of them.
BETWEEN_REPEATS = "\n---\n"

# Repeated in full beside every item, a long system prompt would crowd the answers out of a report.
_LONGEST_SHARED_SYSTEM = 300

_OWN_COLUMNS = {
    *("id", "variant", "version", "delta", "change", "kind", "outcome", "failed", "ambiguous"),
    *("input", "input_b", "expected", "note", "unsure"),
    *(
        f"{name}_{side}"
        for name in ("score", "people", "flag", "output", "answer", "error", "calls")
        for side in SIDES
    ),
}


def tag_facet(tag: str) -> str:
    """A tag's column in the evidence: its own name, unless one of ours has that."""
    return tag_column(tag) if tag in _OWN_COLUMNS else tag


def score_facet(name: str) -> str:
    """Name the column that says whether a further score fell, rose or stayed level."""
    return f"{name}_change"


def has_context(run: Run) -> bool:
    """Tell whether a run's trials may have sent anything before their input."""
    return run.transcripts is not None or any(map(run.has, CONTEXT))


def describe_context(run: Run, rows: pl.Series) -> pl.Series:
    """Write out what these trials sent before their input, a message to a line.

    A system prompt that was given for the whole run, with `--system`, is left out.
    """
    if has_context(run):
        with suppress(Error):  # a report outlives its store, and its figures need none of this
            context = run.transcript_at(rows, *CONTEXT)
            system = context["system"].replace(run.info.system or "", None)
            shared = system[0] if len(system) > 1 and system.n_unique() == 1 else None
            if shared and len(shared) > _LONGEST_SHARED_SYSTEM:
                system = system.str.head(_LONGEST_SHARED_SYSTEM) + " […]"
            notes = (
                _describe_turns(trial)
                for trial in context.with_columns(system).iter_rows(named=True)
            )
            return pl.Series("context", [note or None for note in notes], pl.String)
    return pl.repeat(None, len(rows), dtype=pl.String, eager=True).alias("context")


def _describe_turns(trial: dict[str, Any]) -> str:
    from shiftmap.core.messages import flatten_turn, list_messages  # a plain table needs no msgspec

    return "\n".join(f"{turn['role']}: {flatten_turn(turn)}" for turn in list_messages(trial))


@dataclass(frozen=True, eq=False)
class Evidence:
    """One row for each item, most telling first.

    `index` is light: `id`, `score_a` (and `score_b`, with two sides) as numbers that are null when
    unscored, and each of `facets` as text, which is what a block's `Link` selects on.

    `details` fetches the text of chosen row numbers, in their order: `input`, `expected`, `note`,
    and for each side the repeats as lists of equal length: `outputs_a`, `answers_a`, `values_a`
    `errors_a`, with a judge `reasons_a`, and with tool calls `calls_a` and `lines_a`.
    With two sides it also has `input_b`, null unless B was asked differently.
    """

    labels: Sequence[str]  # of the one or two sides
    index: pl.DataFrame
    facets: Sequence[str]
    details: Callable[[pl.Series], pl.DataFrame]
    reader: OutputReader = field(default_factory=OutputReader)  # for marking where answers stand
    tags: Sequence[str] = ()  # the columns of `index` that hold the user's own text, for a search
    label_facet: str | None = None  # names each row's last side, where rows are of several runs
    on_page: "Evidence | None" = None  # with further rows that only a page's links lead to

    @property
    def sides(self) -> Sequence[str]:
        return SIDES[: len(self.labels)]

    def fetch(self, rows: pl.Series) -> pl.DataFrame:
        """Fetch these rows' `details`, with long answers in full."""
        details = self.details(rows)
        for side in self.sides:
            answers = details[f"answers_{side}"].cast(pl.List(pl.String))
            if answers.explode(empty_as_null=False).str.contains("…", literal=True).any():
                repeats = list_repeats(details, side)
                repeats = repeats.with_columns(answer=restore_answers(repeats, self.reader))
                whole = repeats.group_by("item", maintain_order=True).agg("answer")["answer"]
                kept = pl.lit(whole).list.head(pl.lit(answers.list.len()))  # a side may have none
                details = details.with_columns(kept.alias(answers.name))
        return details


def list_repeats(details: pl.DataFrame, side: str) -> pl.DataFrame:
    """Give a side's repeats as a reader takes them, each with its row's number as `item`."""
    asked = pl.coalesce("input_b", "input") if side == "b" else pl.col("input")
    repeats = details.select(
        "expected", input=asked, output=f"outputs_{side}", answer=f"answers_{side}"
    )
    repeats = repeats.with_row_index("item").explode("output", "answer", empty_as_null=True)
    return repeats.with_columns(pl.exclude("item").cast(pl.String))


def stack_evidence(parts: Sequence[Evidence]) -> Evidence:
    """Join several comparisons with one baseline, told apart by the facet `version`."""
    indexes = [part.index.with_columns(version=pl.lit(part.labels[1])) for part in parts]
    origins = pl.concat(
        index.select(part=pl.lit(number), row=pl.int_range(pl.len()))
        for number, index in enumerate(indexes)
    )

    def details(rows: pl.Series) -> pl.DataFrame:
        wanted = origins[rows].with_row_index("position")
        frames = [
            part.details(chosen["row"]).with_columns(chosen["position"])
            for number, part in enumerate(parts)
            for chosen in [wanted.filter(part=number)]
        ]
        return pl.concat(frames, how="diagonal").sort("position").drop("position")

    facets = dict.fromkeys(["version", *(facet for part in parts for facet in part.facets)])
    labels = [parts[0].labels[0], "candidate"]
    index = pl.concat(indexes, how="diagonal")
    tags = list(dict.fromkeys(tag for part in parts for tag in part.tags))
    return Evidence(labels, index, list(facets), details, parts[0].reader, tags, "version")
