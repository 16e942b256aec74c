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
from shiftmap.answers.numbers.rules import RewriteRule, apply_rules
from shiftmap.answers.numbers.words import NUMBER_WORD, spell_in_digits
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    make_nulls,
    null_as_false,
    patch_rows,
    test_where,
)

# A German Billion is a trillion, so only the English word is known.
_SCALE_NAMES = {
    0.01: "% percent",
    1e2: "hundred",
    1e3: "thousand tausend тыс тысяча тысячи тысяч",
    1e4: "万",
    1e6: "million millions millionen millón millones milione milioni milhão milhões miljoen mio"
    " миллион миллиона миллионов млн",
    1e8: "億 亿",
    1e9: "billion milliard milliards milliarde milliarden miliardo miliardi miljard mrd"
    " миллиард миллиарда миллиардов млрд",
    1e12: "trillion",
}
_SCALES = {name: scale for scale, names in _SCALE_NAMES.items() for name in names.split()}
SCALE_WORD = f"(?i:{'|'.join(name for name, scale in _SCALES.items() if scale > 1)})"
CURRENCY = "[$€£¥₹]"
# Only units that could be taken for one another: 5 g is not 5 kg.
_UNIT_NAMES = (
    "mg milligram|g gram|kg kilogram|lb pound|oz ounce|mm millimeter millimetre"
    "|cm centimeter centimetre|m meter metre|km kilometer kilometre|inch inche|ft foot feet"
    "|yd yard|mi mile|ml milliliter millilitre|l liter litre|ms millisecond|s sec second"
    "|min minute|h hr hour|day|week|month|yr year|am a.m|pm p.m|°c celsius|°f fahrenheit"
    "|kb|mb|gb|tb|bc bce|ad ce|$ usd dollar|€ eur euro|£ gbp|¥ jpy yen cny yuan|₹ inr rupee"
)
_UNITS = {
    name + plural: names.split()[0]
    for names in _UNIT_NAMES.split("|")
    for name in names.split()
    for plural in ("", "s")[: 1 + (len(name) > 1)]
}

VALUE = rf"{SIGN}(?:(?:[0-9]+ )?[0-9]+/[0-9]+|{UNSIGNED})"
QUANTITY = rf"{CURRENCY}?{VALUE}(?:\$| ?(?:[%€£¥₹万億亿]|[ap]\.m|°?[a-zA-Zà-ÿа-я]+))?"
_PARTS = (
    rf"^{CURRENCY}?(?P<sign>-?){CURRENCY}?"
    r"(?:(?:(?P<whole>[0-9]+) )?(?P<top>[0-9]+)/(?P<bottom>[0-9]+)"
    rf"|(?P<plain>{UNSIGNED})) ?(?P<suffix>.*)"
)
_NOTATION_HINT = (
    r"[^\n\x1e -\[\]_-z]|[0-9][ .][0-9]{3}|[0-9],[0-9]{1,2}(?:[^0-9]|$)|[0-9] / |egative|inus"
    r"|USD|EUR|GBP|JPY|INR|[0-9](?:[kKMB]|bn)"
)
NOTATIONS = (
    RewriteRule(
        "LaTeX",
        "Its spaces, fonts and escapes are no part of a number.",
        ("35%", r"\boxed{\text{35}\,\%}"),
        (
            (LATEX_TEXT, " $1"),
            (r"\\[ ;!]|~|\u00a0| {2,}", " "),
            (r"\\%", "%"),
            (r"\^\{?\\circ\}? ?", "°"),
            (rf"(?:{EDGE}[cmk]?m|ft|in|/s|units?)\^\{{?[23]\}}?", "square"),
        ),
    ),
    RewriteRule(
        "spoken sign",
        "A sign may be a word, where no subtraction is meant.",
        ("-5", "It is minus 5."),
        ((r"((?:^|is|\x1e) ?)(?i:negative|minus) ([0-9])", "$1 -$2"),),
    ),
    RewriteRule(
        "fraction",
        "A fraction or a mixed number is one value.",
        ("2.5", r"\boxed{2\frac{1}{2}}"),
        (
            (r"\\[dt]?frac ?(?:\{(-?[0-9]+)\}|([0-9])) ?(?:\{([0-9]+)\}|([0-9]))", " $1$2/$3$4"),
            (r"(^|[^0-9 ] ?)- +([0-9]+/)", "$1-$2"),
            (r"([0-9]) (?: |(/) )([0-9])", "$1 $2$3"),
            (r"([0-9]) /([0-9])", "$1/$2"),
        ),
    ),
    RewriteRule(
        "power of ten",
        "Scientific notation is one value.",
        ("70000", "7 × 10^4"),
        ((r" ?(?:\\times|\\cdot|[×x*]) ?10\^[{(]?([-+]?[0-9]+)[})]?", "e$1"),),
    ),
    RewriteRule(
        "regional separators",
        "Much of the world writes 1 250 000, 1.250.000 and 12,5.",
        ("1250.5", "1.250,50"),
        (
            (rf"({EDGE}[0-9]{{1,3}}) ([0-9]{{3}})(?: ([0-9]{{3}}))?{EDGE}", "$1$2$3"),
            (r"([0-9])\.([0-9]{3})\.([0-9]{3})", "$1$2$3"),
            (r"([0-9])\.([0-9]{3},[0-9])", "$1$2"),
            (r"((?:^|[^0-9,(\[{])[0-9]+),([0-9]{1,2}(?:[^0-9,]|$))", "$1.$2"),
        ),
    ),
    RewriteRule(
        "money",
        "A currency's code may come first, and after its sign a letter is a scale.",
        ("52000", "It pays $52k."),
        (
            (rf"({CURRENCY}[0-9.]+)[kK]{EDGE}", "$1 thousand"),
            (rf"({CURRENCY}[0-9.]+)M{EDGE}", "$1 million"),
            (rf"({CURRENCY}[0-9.]+)(?:B|bn){EDGE}", "$1 billion"),
            (rf"{EDGE}(USD|EUR|GBP|JPY|INR) ?({UNSIGNED})($|[^ 0-9.,]|[.,]$)", "$2 $1$3"),
        ),
    ),
)

_LONE = (
    rf"\A{OPENING}[€£¥₹]?{VALUE}(?: ?(?:°[CF]?|[%€£¥₹万億亿]|[ap]\.m\.|[mgsLh]|[a-z]{{2}})"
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
    name += r"|,[0-9]{2},[0-9]{3},|,[0-9]{3},[0-9]{2},"  # a list, as no country groups digits so
    return normalize_notation(spelt).str.contains(_LONE) & ~texts.str.contains(name)


def normalize_notation(texts: pl.Series) -> pl.Series:
    """Rewrite LaTeX and regional ways of writing numbers as plain digits and fractions."""
    odd = texts.str.contains(_NOTATION_HINT)
    return apply_where(
        odd, texts, lambda subset: apply_rules(apply_nfkc(normalize_digits(subset)), NOTATIONS)
    )


def wrap_answers(answers: pl.Series) -> pl.DataFrame:
    """Give answers the columns of `parse_quantity`, with no unit and no other reading."""
    nothing = make_nulls(answers)
    return pl.DataFrame({"answer": answers, "other": nothing, "unit": nothing})


def parse_quantity(written: pl.Series, *, with_currency: bool) -> pl.DataFrame:
    """Parse each quantity into `answer`, `unit` and an `other` reading, as 0.35 is of 35%."""
    simple = wrap_answers(normalize_number(written))
    rest = simple["answer"].is_null() & written.is_not_null()
    rest |= null_as_false(written.str.contains(r"\.[0-9]{2}0$"))
    read = patch_rows(simple, rest, lambda: _parse_in_full(written.filter(rest)))
    if not with_currency:
        return read
    # A second dollar sign shows that the first only opened LaTeX.
    signs = written.str.extract(rf"^-?{CURRENCY}[^$]*$|[€£¥₹]$", 0).str.extract(CURRENCY, 0)
    return read.with_columns(read["unit"].fill_null(signs))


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
            "unit": suffix.str.strip_chars("$").replace_strict(
                _UNITS, default=None, return_dtype=pl.String
            ),
        }
    )
