"""The many ways of writing one quantity: in words, as a fraction, with a unit or a scale."""

import polars as pl

from shiftmap.answers.formal import LATEX_TEXT
from shiftmap.answers.marks import CLOSING, OPENING
from shiftmap.answers.normalize import apply_nfkc
from shiftmap.answers.numbers.canonical import (
    DIGIT,
    SIGN,
    UNSIGNED,
    format_numbers,
    normalize_digits,
    normalize_number,
)
from shiftmap.answers.numbers.words import NUMBER_WORD, spell_in_digits
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    make_nulls,
    null_as_false,
    patch_rows,
    rewrite,
    test_where,
)

_SCALES = {"%": 0.01, "percent": 0.01, "hundred": 1e2, "thousand": 1e3, "million": 1e6}
_SCALES |= {"billion": 1e9, "trillion": 1e12, "万": 1e4, "億": 1e8, "亿": 1e8}
# Only units that could be taken for one another: 5 g is not 5 kg.
_UNIT_NAMES = (
    "mg milligram|g gram|kg kilogram|lb pound|oz ounce|mm millimeter millimetre"
    "|cm centimeter centimetre|m meter metre|km kilometer kilometre|inch inche|ft foot feet"
    "|yd yard|mi mile|ml milliliter millilitre|l liter litre|ms millisecond|s sec second"
    "|min minute|h hr hour|day|week|month|yr year|am a.m|pm p.m|°c celsius|°f fahrenheit"
    "|kb|mb|gb|tb|bc bce|ad ce"
)
_UNITS = {
    name + plural: names.split()[0]
    for names in _UNIT_NAMES.split("|")
    for name in names.split()
    for plural in ("", "s")[: 1 + (len(name) > 1)]
}

VALUE = rf"{SIGN}(?:(?:[0-9]+ )?[0-9]+/[0-9]+|{UNSIGNED})"
SUFFIX = r"(?: ?(?:%|[万億亿]|[ap]\.m|°?[a-zA-Z]+))?"
_PARTS = (
    rf"^(?P<sign>-?)[$€£¥₹]?(?:(?:(?P<whole>[0-9]+) )?(?P<top>[0-9]+)/(?P<bottom>[0-9]+)"
    rf"|(?P<plain>{UNSIGNED})) ?(?P<suffix>.*)"
)
_NOTATION_HINT = (
    r"[^\n\x1e -\[\]_-z]|[0-9][ .][0-9]{3}|[0-9],[0-9]{1,2}(?:[^0-9]|$)|[0-9] / |egative|inus"
)
_NOTATION = (
    (LATEX_TEXT, " $1"),
    (r"\\[ ;!]|~|\u00a0| {2,}", " "),
    (r"\\%", "%"),
    (r"((?:^|is|\x1e) ?)(?i:negative|minus) ([0-9])", "$1 -$2"),
    (r"\^\{?\\circ\}? ?", "°"),
    (r"\\[dt]?frac ?(?:\{(-?[0-9]+)\}|([0-9])) ?(?:\{([0-9]+)\}|([0-9]))", " $1$2/$3$4"),
    (rf"(?:{EDGE}[cmk]?m|ft|in|/s|units?)\^\{{?[23]\}}?", "square"),
    (r"(^|[^0-9 ] ?)- +([0-9]+/)", "$1-$2"),
    (r"([0-9]) (?: |(/) )([0-9])", "$1 $2$3"),
    (r"([0-9]) /([0-9])", "$1/$2"),
    (r" ?(?:\\times|\\cdot|[×x*]) ?10\^[{(]?([-+]?[0-9]+)[})]?", "e$1"),
    # As much of the world writes them: 1 250 000, 1.250.000, 1.250,50 and 12,5.
    (rf"({EDGE}[0-9]{{1,3}}) ([0-9]{{3}})(?: ([0-9]{{3}}))?{EDGE}", "$1$2$3"),
    (r"([0-9])\.([0-9]{3})\.([0-9]{3})", "$1$2$3"),
    (r"([0-9])\.([0-9]{3},[0-9])", "$1$2"),
    (r"((?:^|[^0-9,(\[{])[0-9]+),([0-9]{1,2}(?:[^0-9,]|$))", "$1.$2"),
)

_LONE = (
    rf"\A{OPENING}[€£¥₹]?{VALUE}(?: ?(?:%|°[CF]?|[万億亿]|[ap]\.m\.|[mgsLh]|[a-z]{{2}})"
    rf"|[ -](?:[a-z/]+|[A-Z]{{1,3}})(?:\^?[23²³])?(?: [a-z]+)?)?{CLOSING}\.?\s*\z"
)


def is_quantity(texts: pl.Series) -> pl.Series:
    """Whether each text is one number, with at most a unit."""
    numeric = texts.str.contains(rf"[{DIGIT}½¼¾]|^{NUMBER_WORD}")
    return test_where(numeric, texts, _is_lone)


def _is_lone(texts: pl.Series) -> pl.Series:
    spelt = apply_where(
        texts.str.contains(rf"^{NUMBER_WORD}(?:-{NUMBER_WORD})?$"), texts, spell_in_digits
    )
    name = rf"^0[0-9]|[0-9](?:st|nd|rd|th){EDGE}|^[0-9]{{3}}0s"  # 007, 3rd, 1990s
    return normalize_notation(spelt).str.contains(_LONE) & ~texts.str.contains(name)


def normalize_notation(texts: pl.Series) -> pl.Series:
    """Rewrite LaTeX and regional ways of writing numbers as plain digits and fractions."""
    odd = texts.str.contains(_NOTATION_HINT)
    return apply_where(
        odd, texts, lambda subset: rewrite(apply_nfkc(normalize_digits(subset)), _NOTATION)
    )


def wrap_answers(answers: pl.Series) -> pl.DataFrame:
    """Give answers the columns of `parse_quantity`, with no unit and no other reading."""
    nothing = make_nulls(answers)
    return pl.DataFrame({"answer": answers, "other": nothing, "unit": nothing})


def parse_quantity(written: pl.Series) -> pl.DataFrame:
    """Parse each quantity into `answer`, `unit` and an `other` reading, as 0.35 is of 35%."""
    simple = wrap_answers(normalize_number(written))
    rest = simple["answer"].is_null() & written.is_not_null()
    rest |= null_as_false(written.str.contains(r"\.[0-9]{2}0$"))
    return patch_rows(simple, rest, lambda: _parse_in_full(written.filter(rest)))


def _parse_in_full(written: pl.Series) -> pl.DataFrame:
    parts = written.str.extract_groups(_PARTS).struct.unnest()
    whole, top, bottom = (parts[name].cast(pl.Float64) for name in ("whole", "top", "bottom"))
    size = parts["plain"].fill_null(format_numbers(whole.fill_null(0) + top / bottom))
    number = normalize_number(parts["sign"] + size)
    suffix = parts["suffix"].str.to_lowercase()
    scale = suffix.replace_strict(_SCALES, default=None, return_dtype=pl.Float64)
    # Nobody writes 70.000 for seventy, so the full stop may be setting off thousands.
    grouped = parts["plain"].str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{2}0$").fill_null(False)
    scale = scale.set(grouped & scale.is_null(), 1e3)
    scaled = format_numbers((number.cast(pl.Float64, strict=False) * scale).round_sig_figs(14))
    multiplied = ((scale > 1) & ~grouped).fill_null(False)
    return pl.DataFrame(
        {
            "answer": scaled.zip_with(multiplied, number),
            "other": number.zip_with(multiplied, scaled),
            "unit": suffix.replace_strict(_UNITS, default=None, return_dtype=pl.String),
        }
    )
