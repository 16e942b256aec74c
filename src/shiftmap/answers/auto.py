"""The default metric: find the final answer, then compare it as what the expected value is."""

import polars as pl

from shiftmap.answers.choices import (
    find_named_letters,
    find_wordings,
    marks_letter,
    may_offer,
    read_choice,
    read_yes_no,
)
from shiftmap.answers.expected import read_expected
from shiftmap.answers.free.words import is_another_word
from shiftmap.answers.kinds.base import KindOfAnswer, MatchSettings, match_equal
from shiftmap.answers.kinds.date import match_date
from shiftmap.answers.kinds.exact import match_code, match_json
from shiftmap.answers.kinds.label import match_label
from shiftmap.answers.kinds.literal import match_identifier, match_literal
from shiftmap.answers.kinds.maths import match_bare_number, match_formula, match_number
from shiftmap.answers.kinds.text import find_stated_facts, match_free_answer
from shiftmap.answers.marks import (
    drop_asides,
    find_statement,
    has_mark,
    mark_answers,
    unwrap_outputs,
)
from shiftmap.answers.normalize import normalize_if_plain
from shiftmap.answers.prose import drop_accents
from shiftmap.answers.rows import (
    apply_distinct,
    apply_where,
    make_nulls,
    null_as_false,
    patch_rows,
    repeat_value,
    search_where,
    set_null,
    test_where,
)
from shiftmap.core.parallel import in_threads

_BARE_NUMBER = r"\A-?[0-9]{1,15}(?:\.[0-9]{1,6})?\z"
_LONE_WORD = r"\A(?:[Tt]he )?[A-Za-zÀ-ÿ][a-zß-ÿ]+\z"


def match_auto(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Match each `output` as its row's `kind`. See `KindOfAnswer` for the columns."""
    kinds, keys = rows["kind"], rows["key"]
    present = rows["output"].is_not_null() & keys.is_not_null()
    # Most right answers to a text are that text in quotes or bold, and need no search.
    is_text = null_as_false(kinds == "text")
    undressed = apply_where(is_text, rows["output"], lambda subset: subset.str.strip_chars(' "*.'))
    # Nor does JSON that is the expected text itself need parsing.
    is_copy = (is_text | (kinds == "json")) & (undressed == rows["expected"])
    copied = present & null_as_false(is_copy)
    rest = present & is_text & ~copied
    answers = patch_rows(
        set_null(keys, ~copied),
        rest,
        lambda: _read_plain(*(texts.filter(rest) for texts in (rows["output"], undressed, keys))),
    )
    matched = match_equal(answers, keys).with_columns(quote=set_null(undressed, answers.is_null()))
    matched = _complete(matched, rows["output"], settings)

    def match_bare() -> pl.DataFrame:
        numbers = rows.filter(bare)
        return _complete(match_bare_number(numbers, settings), numbers["output"], settings)

    # Nor does an output that is a number and nothing else.
    bare = search_where(kinds == "number", rows["output"], _BARE_NUMBER)
    matched = patch_rows(matched, bare, match_bare)
    left = present & answers.is_null() & ~bare
    masks = {kind: (kinds == kind) & left for kind in kinds.filter(left).unique()}

    def match_kind(kind: str) -> pl.DataFrame:
        of_kind = rows.filter(masks[kind])
        outputs = of_kind["output"]
        outputs = drop_asides(outputs if KINDS[kind].is_verbatim else unwrap_outputs(outputs))
        found = KINDS[kind].match(of_kind.with_columns(output=outputs), settings)
        return _complete(found, outputs, settings)

    # Free answers take longest, and so start first.
    order = sorted(masks, key=lambda kind: (kind != "text", kind))
    for kind, found in zip(order, in_threads(match_kind, order), strict=True):
        matched = patch_rows(matched, masks[kind], found.clone)
    if settings.column.kinds.get("text", 0) > 0.5:
        missed = null_as_false(left & kinds.is_in(["number", "date"])) & ~matched["passed"]
        stated = patch_rows(missed, missed, lambda: find_stated_facts(rows.filter(missed)))
        right = matched.with_columns(passed=True, answer=keys, near=False, unsure=False)
        matched = patch_rows(matched, stated, lambda: right.filter(stated))
    return _match_option_letters(rows, matched, settings) if rows["input"].count() else matched


def _read_plain(outputs: pl.Series, undressed: pl.Series, keys: pl.Series) -> pl.Series:
    """Read each output that is plainly its key, or a lone word that the key lacks; else null."""
    plain = normalize_if_plain(outputs)
    lone = search_where(null_as_false(plain != keys), undressed, _LONE_WORD)

    def read_other_word(subset: pl.Series) -> pl.Series:
        words = drop_accents(subset)
        return set_null(words, ~null_as_false(is_another_word(words, keys.filter(lone))))

    return apply_where(lone, plain, read_other_word, set_null(plain, plain.ne_missing(keys)))


def _complete(matched: pl.DataFrame, outputs: pl.Series, settings: MatchSettings) -> pl.DataFrame:
    """Add the columns that a kind may leave out. The usual `quote` is the marked statement."""
    never = repeat_value(False, matched.height, pl.Boolean)
    columns = {"passed": null_as_false(matched["passed"]), "answer": matched["answer"]}
    for name in ("near", "unsure"):
        columns[name] = null_as_false(matched.get_column(name, default=never))
    if settings.wants_quotes:
        quotes = matched.get_column("quote", default=make_nulls(outputs))
        columns["quote"] = quotes.fill_null(find_statement(mark_answers(outputs)))
    return pl.DataFrame(columns)


def _match_option_letters(
    rows: pl.DataFrame, matched: pl.DataFrame, settings: MatchSettings
) -> pl.DataFrame:
    """Where the expected value is an option's wording, that option's letter is right too."""
    offered = test_where(null_as_false(rows["kind"] != "choice"), rows["input"], may_offer)
    if not offered.any():
        return matched
    bare = offered & ~null_as_false(matched["answer"].str.len_bytes() > 1) & ~matched["passed"]
    # A marked letter outranks any number or word in the working.
    bare |= test_where(offered, rows["output"], lambda subset: marks_letter(mark_answers(subset)))
    if not bare.any():
        return matched
    letters = apply_where(
        bare, rows["output"], lambda subset: read_choice(mark_answers(drop_asides(subset)))
    )
    said = apply_where(
        bare,
        letters,
        lambda subset: find_wordings(subset, rows["input"].filter(bare)),
        make_nulls(letters),
    )
    is_named = said.is_not_null()

    def match_wording() -> pl.DataFrame:
        spelt = rows.with_columns(output=said, input=make_nulls(said)).filter(is_named)
        # The output gave the letter, so any wording in it is only a look-alike.
        outputs = rows["output"].filter(is_named)
        alone = outputs.str.extract(r"\A\s*(\S+)\s*\z")
        return _complete(match_auto(spelt, settings).with_columns(quote=alone), outputs, settings)

    return patch_rows(matched, is_named, match_wording)


def _match_choice(rows: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    texts = mark_answers(rows["output"])
    chosen = apply_distinct(texts, read_choice)

    def match_with(outputs: pl.Series, expected: pl.Series) -> pl.DataFrame:
        asked = read_expected(expected).with_columns(
            output=outputs, expected=expected, input=make_nulls(outputs)
        )
        return match_auto(asked, settings)

    def read_named_option(outputs: pl.Series) -> pl.Series:
        named = find_named_letters(outputs, rows["input"].filter(unsure), match_with)
        return named.fill_null(chosen.filter(unsure))

    # A marked answer in words outranks a letter that the working only mentions.
    unsure = test_where(
        ~null_as_false(chosen != "") | (has_mark(texts) & ~marks_letter(texts)),
        rows["input"],
        may_offer,
    )
    # An output that goes through the options has named them all.
    unsure = test_where(unsure, texts, lambda subset: has_mark(subset) | ~may_offer(subset))
    chosen = apply_where(unsure, rows["output"], read_named_option, chosen)
    worded = chosen.is_null() & rows["other"].is_not_null()

    def read_wording() -> pl.Series:
        wordings = rows.filter(worded).with_columns(key="other", expected="other")
        said = match_free_answer(wordings, settings)
        return rows["key"].filter(worded).zip_with(said["passed"], said["answer"])

    return match_equal(patch_rows(chosen, worded, read_wording), rows["key"])


def _match_yes_no(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    answers = apply_distinct(mark_answers(rows["output"]), read_yes_no)
    as_truth = answers.replace({"yes": "true", "no": "false"})
    return match_equal(
        as_truth.zip_with(rows["key"].is_in(["true", "false"]), answers), rows["key"]
    )


KINDS = {
    "label": KindOfAnswer(
        "labels",
        "One label may hold another, so the longest that fits is read, whichever is expected.",
        ("Refund Status", "This one is about refund status."),
        match_label,
    ),
    "choice": KindOfAnswer(
        "choices",
        "The working mentions many letters, so only the chosen ones count.",
        ("(B)", "A is too small, so the answer is B."),
        _match_choice,
    ),
    "yes_no": KindOfAnswer(
        "yes or no",
        "True and false say the same as yes and no.",
        ("Yes", "It has no other factor, so that is true."),
        _match_yes_no,
    ),
    "number": KindOfAnswer(
        "numbers",
        "One value can be written in many ways.",
        ("1200", "That makes $1,200.00."),
        match_number,
    ),
    "formula": KindOfAnswer(
        "formulas",
        "Every symbol matters, and the notation does not.",
        (r"\frac{\pi}{2}", "The answer is π/2."),
        match_formula,
    ),
    "date": KindOfAnswer(
        "dates and times",
        "One day can be written in many ways, and 01/02/2024 can be two days.",
        ("2021-12-25", "It was on Dec 25th, 2021."),
        match_date,
    ),
    "literal": KindOfAnswer(
        "literals",
        "In a program's output, every character matters, and so does letter case.",
        ("'go!!!'", '{"reasoning": "It adds three.", "answer": "go!!!"}'),
        match_literal,
        is_verbatim=True,
    ),
    "identifier": KindOfAnswer(
        "identifiers",
        "A code or an address that differs at all, or goes on, names something else.",
        ("INV-001", "That is invoice INV-001."),
        match_identifier,
    ),
    "json": KindOfAnswer(
        "JSON",
        "Layout and the order of keys mean nothing.",
        ('{"a": 1, "b": 2}', 'Here it is: {"b":2,"a":1}'),
        match_json,
        is_verbatim=True,
    ),
    "code": KindOfAnswer(
        "code",
        "Every token matters, and the layout does not.",
        ("SELECT a FROM t", "```sql\nselect a\nfrom t;\n```"),
        match_code,
        is_verbatim=True,
    ),
    "text": KindOfAnswer(
        "free short answers",
        "A name or a phrase may stand anywhere in a sentence that asserts it.",
        ("Canberra", "The capital is Canberra, not Sydney."),
        match_free_answer,
    ),
}
