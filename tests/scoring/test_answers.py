import polars as pl
import pytest

from shiftmap.answers.reading import read_answers


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        (
            {"choices": ["GRANT", "DENY"]},
            {
                "grant": "GRANT",
                '{"decision": "Deny", "reason": "we cannot grant it"}': "DENY",
                "I would not grant this. Deny.": "DENY",
                "<think>deny?</think>**GRANT**\n\nNo reason to deny.": "GRANT",
                "grant or deny": None,
                "grant, deny": None,
                "": None,
            },
        ),
        (
            {"choices": ["eligible", "not eligible"]},
            {"You are not eligible.": "not eligible", "She is eligible.": "eligible"},
        ),
        ({"choices": ["Yes", "No"]}, {"Yes, there is no bar.": "Yes", "No idea": None}),
        ({"choices": ["A", "B"]}, {"A fine question. The answer is (B).": "B", "C": None}),
        ({"choices": ["1", "2", "3"]}, {"I rate it 2 out of 3.": "2", "7": None}),
        ({"choices": ["C", "C++"], "field": "x"}, {'{"x": "C++"}': "C++", '{"y": "C"}': None}),
        ({"kind": "number"}, {"About $1,250.50.": "1250.5", "None": None, r"$2\pi$": None}),
        ({"kind": "number", "extract": r"(\d+) stars"}, {"4 stars of 5": "4", "4": None}),
        ({"kind": "text"}, {"The Volga.": "volga", "I cannot help with that.": None}),
        (
            {},
            {
                "Answer: (B)": "B",
                "36.0": "36",
                "Yes, it is.": "yes",
                '{"b": 1,"a": 2}': '{"a": 2, "b": 1}',
            },
        ),
    ],
)
def test_reading_without_an_expected_value(options, answers):
    read = read_answers(pl.Series([*answers, None]), **options)
    assert read.to_list() == [*answers.values(), None]
