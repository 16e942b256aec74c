"""Free short answers: a name or a phrase, which the output may assert in its own words."""

import polars as pl

from shiftmap.answers.kinds.base import MatchSettings
from shiftmap.answers.marks import has_mark, mark_answers
from shiftmap.answers.prose import match_text
from shiftmap.answers.rows import null_as_false, test_where


def match_free_answer(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    texts, keys = mark_answers(rows["output"]), rows["key"]
    matched = match_text(texts, keys)
    # 007 may be a name, but a marked 25 answers a key that was padded to 025.
    padded = test_where(keys.str.starts_with("0"), texts, has_mark)
    if not padded.any():
        return matched
    padded &= null_as_false(matched["answer"].str.zfill(keys.str.len_bytes()) == keys)
    return matched.with_columns(
        passed=matched["passed"] | padded, answer=keys.zip_with(padded, matched["answer"])
    )
