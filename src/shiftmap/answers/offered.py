"""The lettered options that a question offers, and which of them an output names in words."""

from collections.abc import Callable

import polars as pl

from shiftmap.answers.rows import contain, last_match, nulls

_LABEL = r"(?:^|\s)(?:\(?([A-J])[.):]|\(([a-j])\)) +"
# The last run of labels is the question's own: worked examples come before it.
_RUN = r"(?i)\x1fA[^\x1f]*\x1fB[^\x1f]*(?:\x1f[C-J][^\x1f]*)*"


def may_offer(questions: pl.Series) -> pl.Series:
    return questions.str.contains(r"B[.):] |\(b\) ")


def offered(questions: pl.Series) -> pl.DataFrame:
    """`letter` and `wording` for each option, and the `row` of its question."""
    run = last_match(questions.str.replace_all(_LABEL, "\x1f$1$2"), _RUN, 0)
    options = run.str.extract_all(r"\x1f[^\x1f\n]+").to_frame("text").with_row_index("row")
    text = pl.col("text")
    return (
        options.explode("text", empty_as_null=True)
        .select(
            "row",
            letter=text.str.slice(1, 1).str.to_uppercase(),
            wording=text.str.slice(2).str.strip_chars().str.strip_chars_end(",;"),
        )
        .filter(pl.col("wording") != "")
    )


def wordings(letters: pl.Series, questions: pl.Series) -> pl.Series:
    """What each letter stands for in its question."""
    options = offered(questions)
    chosen = options.filter(options["letter"] == letters.gather(options["row"]))
    return _by_row(chosen, "wording", letters)


def named_letters(
    outputs: pl.Series, questions: pl.Series, judge: Callable[[pl.Series, pl.Series], pl.DataFrame]
) -> pl.Series:
    """The letter of the one option that each output would be a right answer to."""
    options = offered(questions)
    if options.is_empty():
        return nulls(outputs)
    judged = judge(outputs.gather(options["row"]), options["wording"])
    said = options.with_columns(judged["answer"]).filter(judged["passed"])
    # Whoever says "toy store" has not also chosen "store".
    answer = pl.col("answer")
    longest = said.select(answer.get(answer.str.len_bytes().arg_max()).over("row")).to_series()
    within = contain(longest, said["answer"]) & (longest != said["answer"])
    return _by_row(said.filter(~within), "letter", outputs)


def _by_row(options: pl.DataFrame, column: str, like: pl.Series) -> pl.Series:
    only = options.filter(pl.col("row").is_unique())
    return nulls(like).scatter(only["row"], only[column])
