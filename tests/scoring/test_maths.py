"""Numbers, formulas and dates. The cases are model-labelled."""

import polars as pl
import pytest

from shiftmap.answers.numbers.dates import spell_dates
from shiftmap.answers.numbers.words import spell_in_digits


@pytest.mark.parametrize(
    ("spell", "cases"),
    [
        (
            spell_dates,
            {
                "On June\xa04, 1998 or 9 Mar 1987.": "On 4 June 1998 or 9 March 1987.",
                "Sept. 5th, 2001": "5 September 2001",
                "12/25/2021, 25.12.2021": "25 December 2021, 25 December 2021",
                "4th of July": "4 July",
                "01/02/2024, 31/02/2020, 3.10.2": "01/02/2024, 31/02/2020, 3.10.2",
            },
        ),
        (
            spell_in_digits,
            {
                "One hundred and five, or twenty-one": "105, or 21",
                "No one has five million": "No one has 5 million",
                "two and three": "2 and 3",
            },
        ),
    ],
)
def test_dates_and_number_words_are_spelt_in_one_way(spell, cases):
    assert spell(pl.Series([*cases, None])).to_list() == [*cases.values(), None]
