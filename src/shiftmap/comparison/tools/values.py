"""The values of arguments, where no expected call says which are right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import polars as pl

from shiftmap.comparison.paired_scores import PairedScores
from shiftmap.comparison.tools.findings import ToolRow
from shiftmap.core.run import BATCH_ROWS
from shiftmap.stats.paired import MIN_DIFFERING_ITEMS
from shiftmap.stats.tally import Floats

# Of one argument. Each one that is tested takes a little power from the other rows and the slices.
_MOST_CONSTANTS = 3
# The first character of a value's JSON tells its type.
_TYPES = {'"': "string", "[": "array", "{": "object", "t": "boolean", "f": "boolean", "n": "null"}
_ARGUMENT = ("tool", "argument")
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True, eq=False)
class ArgumentValues:
    """Each version's arguments: a row's `trial`, its `unit`, and its `value`, `type` and `larger`.

    The last three are named after the measures that read them. `larger` is the value as a number.
    """

    scores: PairedScores
    sides: Sequence[dict[tuple[str, str], pl.DataFrame]]

    @classmethod
    def of(cls, scores: PairedScores) -> Self:
        sides = []
        for side in scores.sides:
            calls = side.run.trials.select("calls").with_row_index("trial")
            calls = calls.with_columns(unit=side.groups.of_members()).filter(~side.failed)
            batches = [_list_arguments(batch) for batch in calls.iter_slices(BATCH_ROWS)]
            found = pl.concat(batches or [_list_arguments(calls)])
            found = found.filter(pl.len().over(_ARGUMENT) >= MIN_DIFFERING_ITEMS)
            sides.append(found.partition_by(_ARGUMENT, as_dict=True, include_key=False))
        return cls(scores, sides)

    def count_differing(self) -> Iterator[tuple[ToolRow, int]]:
        """Give the rows in which enough units differ, whichever way, and the number that do."""
        of_a, of_b = self.sides
        for key in of_a.keys() & of_b.keys():
            a, b = of_a[key], of_b[key]
            both = pl.concat(
                own.filter(own["unit"].is_in(other["unit"].implode())).with_columns(sign=sign)
                for own, other, sign in ((a, b, -1), (b, a, 1))
            )
            for measure in ("type", "value"):
                net = (
                    both.group_by(measure, "unit")
                    .agg(pl.col("sign").sum())
                    .filter(pl.col("sign") != 0)
                )
                counts = net.group_by(measure).len().filter(pl.col("len") >= MIN_DIFFERING_ITEMS)
                for value, count in counts.top_k(_MOST_CONSTANTS, by=["len", measure]).iter_rows():
                    yield ToolRow(*key, measure, value), count
            if a["larger"].count() and b["larger"].count():
                row = ToolRow(*key, "larger")
                changes = np.nan_to_num(self.scores.subtract_evenly(*self.measure_trials(row)))
                if (count := int(np.count_nonzero(changes))) >= MIN_DIFFERING_ITEMS:
                    yield row, count

    def measure_trials(self, row: ToolRow) -> list[Floats]:
        """Give each side's trials their largest number, or 1 if they have the row's type or value.

        A trial that does not give the argument has NaN.
        """
        measured = []
        for side, arguments in zip(self.scores.sides, self.sides, strict=True):
            own = arguments[row.tool, row.argument or ""]
            cells = own[row.measure] if row.value is None else own[row.measure] == row.value
            measured.append(np.full(side.failed.size, np.nan))
            np.fmax.at(measured[-1], own["trial"].to_numpy(), cells.cast(pl.Float64).to_numpy())
        return measured


def _list_arguments(trials: pl.DataFrame) -> pl.DataFrame:
    calls = (
        trials.explode("calls", empty_as_null=False).unnest("calls").filter(~pl.col("is_broken"))
    )
    names, values, sizes = list[str](), list[bytes](), list[int]()
    for members in map(_decode_members, calls["arguments"].to_list()):
        names += members
        values += map(bytes, members.values())
        sizes.append(len(members))
    owners = np.repeat(np.arange(calls.height), sizes)
    value = pl.Series(values, dtype=pl.Binary).cast(pl.String)
    number = value.cast(pl.Float64, strict=False)
    return calls.select("trial", "unit", tool="name")[owners].with_columns(
        argument=pl.Series(names, dtype=pl.String),
        value=value,
        type=value.str.head(1).replace_strict(_TYPES, default="number", return_dtype=pl.String),
        # A mean of numbers near a float's limit would overflow.
        larger=number.clip(-1e100, 1e100),
    )
