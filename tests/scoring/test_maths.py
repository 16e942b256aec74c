"""Numbers, formulas and dates. The cases are model-labelled."""

import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from shiftmap import Policy
from shiftmap.answers.numbers import algebra
from shiftmap.answers.numbers.dates import spell_dates
from shiftmap.answers.numbers.formulas import SHORTENING, TIDYING, TO_LATEX
from shiftmap.answers.numbers.notation import NOTATIONS
from shiftmap.answers.numbers.quantities import ASIDES
from shiftmap.answers.numbers.words import spell_in_digits
from tests.scoring.helpers import score, trials
from tests.scoring.test_public_data import both_sides, scores, truth

# A question, an expected value, and outputs that are right, wrong and unsure.
# fmt: off
CASES = [
    (None, r"4+4\sqrt{2}", [r"\boxed{4(1+\sqrt2)}", "9.657"], [r"\boxed{4+\sqrt2}", "9.6"], []),
    (None, "1+x", [r"\boxed{x+\sin^2x+\cos^2x}", r"\boxed{\frac{x^2-1}{x-1}}"], ["1-x"], []),
    (None, r"\frac{1}{\sqrt2+1}", [r"\boxed{\sqrt2-1}"], [], []),
    (None, "2i", [r"\boxed{(1+i)^2}"], [r"\boxed{-2i}", "I do not know."], []),
    (None, r"\pi R^2", [r"\boxed{R^2\pi}"], [r"\boxed{\pi r^2}"], []),
    (None, "2^{-100}", [r"\boxed{4^{-50}}"], [r"\boxed{2^{-99}}"], []),
    (None, "2^{100}", [], [r"\boxed{2^{100}+1}"], []),
    (None, "1024", [r"\boxed{2^{10}}"], [r"\boxed{2^{9}}", r"\boxed{2^{n}}"], []),
    (None, "y=2x+1", [r"\boxed{2x-y+1=0}"], [r"\boxed{y=2x-1}"], []),
    (None, r"(1, \infty)", [r"\boxed{x>1}"], [r"\boxed{x \geq 1}", r"\boxed{[1,\infty)}"], []),
    (None, r"(3, \frac12)", [r"\boxed{(3, 0.5)}"], [r"\boxed{(0.5, 3)}"], []),
    (None, r"\{1, 3\}", [r"\boxed{\{3,1\}}"], [r"\boxed{\{1,3,5\}}"], []),
    (None, r"1\pm\sqrt2", [r"\boxed{1-\sqrt2, 1+\sqrt2}"], [r"\boxed{1+\sqrt2}"], []),
    (None, "{dog, cat}", ["{cat, dog}"], ["{god, act}"], []),
    (None, "1920x1080", ["1920 x 1080"], ["1080x1920"], []),
    (None, "n", ["N", r"\boxed{n}"], [r"\boxed{n-1}"], []),
    (None, r"\{x \mid x>1\}", [r"\boxed{\{x\mid x>1\}}"], [], [r"\boxed{\{y \mid y>1\}}"]),
    ("Find all roots.", "2,5", [r"\boxed{5, 2}", r"\boxed{2} and \boxed{5}"], ["2.5"], []),
    ("Wie viel kostet es?", "2,5", ["2.5", "Es kostet 2,50 €."], ["25"], []),
    ("Find b and c.", "-3, 4", [r"\boxed{b=-3, c=4}"], ["-3, 5"], ["4, -3"]),
    ("Sort the values.", "1, 2, 9", ["1,2,9"], ["2, 1, 9"], []),
    ("Factor $x^2-1$.", "(x-1)(x+1)", ["(x+1)(x-1)"], ["(x-1)^2"], ["x^2-1"]),
    (None, "7", [], [r"So $x=\boxed{2}$ or $x=\boxed{7}$.", "Son 7 millones."], []),
    ("How much, in millions?", "7", ["It is 7 million."], [], []),
    (None, "105", ["one hundred and five", "Antwort: hundertfünf"], ["five"], []),
    (None, "€100", ["100 euros", "$100$", "100"], ["$100", "USD 100", "100 £"], []),
    (None, "£5", ["5 pounds"], ["5 dollars"], []),
    (None, "-6", ["It is −6."], ["The value at -6 cannot be determined."], []),
    ("How high is it?", "330", ["Built in 1889, it is 330 m tall. It has 3 floors."],
     ["It was 330 m tall. However, it is 324 m now."], []),
    (None, "2021-12-25", ["Dec. 25, 2021", "25. Dezember 2021", "2021年12月25日", "12/25/21"],
     ["2021-12-26", "Not 25 Dec 2021.", "24 Dec 2021 or 25 Dec 2021", "In 2020."],
     ["In 2021.", "It opened on 1 May 2021 and shut on 25 Dec 2021."]),
    (None, "2024-02-01", ["01.02.2024"], ["03/02/2024"], ["01/02/2024", "02/01/2024"]),
    (None, "01/02/2024", ["1/2/2024"], ["02/01/2024"], ["2 January 2024"]),
    ("Give it as DD/MM/YYYY.", "2024-02-01", ["01/02/2024"], ["02/01/2024"], []),
    ("What is the day after 4 May 2020?", "5 May 2020", ["After 4 May 2020 comes May 5, 2020."],
     ["5 May 2020 is tempting. So it is 6 May 2020."], []),
    (None, "7:00 PM", ["7 p.m.", "At 19:00.", "7"], ["7 AM", "07:00", "7:30 pm"], []),
    (None, "12:00", ["At noon."], ["At midnight."], []),
]
# fmt: on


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


def judge(cases):
    questions, expected, outputs = map(list, zip(*cases, strict=True))
    scored = score(trials(expected, outputs, input=questions), Policy())
    return [
        "right" if passed else "unsure" if flag == "unsure" else "wrong"
        for passed, flag in scored.select("passed", "flag").rows()
    ]


def test_outputs_are_right_wrong_or_unsure():
    wanted = {
        (question, expected, output): outcome
        for question, expected, *groups in CASES
        for outcome, outputs in zip(("right", "wrong", "unsure"), groups, strict=True)
        for output in outputs
    }
    found = dict(zip(wanted, judge(wanted), strict=True))
    assert {case: outcome for case, outcome in found.items() if outcome != wanted[case]} == {}


def test_each_rule_gets_its_example_right():
    rules = (*NOTATIONS, *ASIDES, *TIDYING, *SHORTENING, *TO_LATEX)
    outcomes = judge((None, *rule.example) for rule in rules)
    assert [rule.name for rule, said in zip(rules, outcomes, strict=True) if said != "right"] == []


def test_an_output_is_never_run_as_code(tmp_path):
    trace = tmp_path / "ran"
    code = f"open({str(trace)!r},'w')"
    outputs = [code, rf"\boxed{{{code}}}", rf"\boxed{{\text{{{code}}}+1}}"]
    assert "right" not in judge((None, "x+1", output) for output in outputs)
    assert not any(algebra.compare_formulas("x+1", output).equal for output in outputs)
    assert not trace.exists()


@pytest.mark.heavy
def test_sympy_would_run_text_anywhere_but_in_the_worker(tmp_path):
    for module, runs in (("sympy", True), ("shiftmap.answers.numbers.algebra_worker", False)):
        trace = tmp_path / module
        program = f"import sys, sympy, {module}; sympy.sympify(sys.argv[1])"
        command = [sys.executable, "-c", program, f"open({str(trace)!r},'w')"]
        subprocess.run(command, capture_output=True, check=runs)
        assert trace.exists() == runs


@pytest.mark.heavy
def test_a_formula_too_large_to_work_out_is_unsure_on_any_thread():
    cases = [
        (None, "x+1", r"\boxed{9^{9^{9^9}}}"),
        (None, "7", r"\boxed{9^{9^{9^9}}}"),
        (None, "x+1", r"\boxed{" + "x+" * 600 + "1}"),
        (None, "x+3", r"\boxed{3+x}"),
    ]
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(judge, (cases, cases[::-1])))
    assert outcomes == [["unsure"] * 3 + ["right"], ["right"] + ["unsure"] * 3]


@pytest.mark.heavy
def test_no_library_is_loaded_for_what_spelling_settles():
    program = """
import sys
from shiftmap.answers.numbers import algebra
from tests.scoring.helpers import scored
assert scored(["7", "x^2", "2021-12-25"], ["It is 7.", "x²", "25 Dec 2021"])["passed"].all()
assert not {"sympy", "dateparser", "text_to_num"} & set(sys.modules)
assert algebra.compare_formulas.cache_info().misses == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.heavy
def test_auto_agrees_with_the_authors_of_a_maths_exam(shared):
    name = "prime/gaokao2023en"
    agrees = scores(shared, name, "auto")["passed"] == truth(shared, name)
    ids = both_sides(shared, name, "output")["id"]
    held_out = pl.Series(zlib.crc32(item.encode()) % 2 == 1 for item in ids)
    assert agrees.mean() >= 0.973  # what math-verify 0.9 reaches by itself
    assert agrees.filter(held_out).mean() >= 0.97
