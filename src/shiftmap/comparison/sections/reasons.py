"""Why an item is set apart, in words."""

from shiftmap.core.schema import Flag

FLAG_REASONS = {
    Flag.NEAR_MISS.value: "near miss, wrong only in its format",
    Flag.EMPTY.value: "empty output",
    Flag.REFUSED.value: "refused",
    Flag.CUT_OFF.value: "cut off",
    Flag.UNREADABLE.value: "no answer could be read",
    Flag.NO_EXPECTED.value: "no expected value",
    Flag.NO_NUMBER.value: "the expected value holds no number",
    Flag.BAD_PATTERN.value: "the expected value is not a valid pattern",
    Flag.TIMED_OUT.value: "the pattern ran out of time",
    Flag.SCORER_FAILED.value: "the scorer failed",
    Flag.EXCLUDED.value: "excluded from scoring in its log",
}
EXPECTED_DIFFERS = "the two versions expect different answers"


def only_in(label: str) -> str:
    return f"only in {label}"
