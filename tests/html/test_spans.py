"""Where a report marks each answer."""

import re

import polars as pl
import pytest

from shiftmap.answers.kinds.spans import OutputReader, locate_answers
from shiftmap.scorers.kinds.match import Match

# A metric, an expected value, and an output with the place to be marked between « and ».
CASES = {
    "auto": [
        ("12", "The answer is «12», as 112 less 100 is 12."),
        ("12", "Take 12 from 24. That leaves «12»."),
        ("-3", "From 7-3 it fell to «−3»"),
        ("3", "Of 10-7 we keep «3»"),
        ("1000000", "\\boxed{«1{,}000{,}000»}"),
        ("0.5", "About «.50»"),
        ("(B)", "(A) or (B)? The answer is («b»). B is a fine letter"),
        ("no", "[«No»] It has no twin, and no, I would not guess."),
        ("yes", "😀 [«Yes»]\0 Both eyes say yes."),
        ("paris", "Paris or Lyon? The answer is «Paris»."),
        ("東京", "首都は«東京»です"),
        ("Sao Paulo", "It is «São  Paulo», I think."),
        ("7", "I cannot say."),
        ("Zürich", "**The «zürich»**"),
        ("1200", "Of 200 boxes, 6 each: $«1,200.00»"),
    ],
    "numeric": [("12", "The answer is 12, as 112 less 100 is «12».")],
    "normalized": [("two-run homer", "«Two-run homer»!"), ("you've won", "«You've won»")],
    "exact": [("] )", " «] )» ")],
}


@pytest.mark.parametrize("metric", CASES)
def test_the_place_that_was_read_is_found(metric):
    expected, wanted = zip(*CASES[metric], strict=True)
    outputs = [re.sub("[«»]", "", text) for text in wanted]
    rows = pl.DataFrame({"expected": expected, "output": outputs})
    scorer = Match(type=metric)
    reader = OutputReader(read=lambda some: scorer.match(some)["answer"])
    spans = locate_answers(rows.with_columns(reader.read(rows)), reader).to_list()
    marked = [
        f"{text[: span[0]]}«{text[span[0] : span[1]]}»{text[span[1] :]}" if span else text
        for text, span in zip(outputs, spans, strict=True)
    ]
    assert marked == list(wanted)


@pytest.mark.parametrize(
    ("expected", "output", "wanted"),
    [
        ("Paris", "Lyon is large, and Paris is larger. The answer is (B).", "(B)"),
        ("Paris", "(A)\n", "(A)"),
        ('{"city": "Paris", "n": 1}', 'So: {"n": 1, "city": "Lyon"}', '{"n": 1, "city": "Lyon"}'),
    ],
)
def test_an_answer_that_is_not_written_as_it_is_read_is_marked(expected, output, wanted):
    question = "Which is larger?\n(A) Lyon\n(B) Paris"
    rows = pl.DataFrame({"input": [question], "expected": [expected], "output": [output]})
    scorer = Match(type="auto")
    reader = OutputReader(quote=lambda some: scorer.quote_answers(some, None))
    ((start, end),) = locate_answers(rows.with_columns(scorer.match(rows)["answer"]), reader)
    assert output[start:end] == wanted
