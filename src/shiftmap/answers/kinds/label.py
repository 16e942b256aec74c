"""Labels: the output is read as one of a closed set, without a look at which is expected."""

import polars as pl

from shiftmap.answers.kinds.base import MatchSettings, match_equal
from shiftmap.answers.marks import mark_answers
from shiftmap.answers.reading import read_among


def match_label(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    labels = list(dict.fromkeys(settings.column.labels.values()))
    return match_equal(read_among(mark_answers(rows["output"]), labels), rows["key"])
