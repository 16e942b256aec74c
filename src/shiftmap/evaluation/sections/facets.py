"""The names that an evaluation's links and its evidence have in common."""

SIDES = ("current", "baseline")
OUTCOMES = ("failed", "passed")


def passed_facet(assertion: str) -> str:
    return f"assertion: {assertion}"


def score_facet(assertion: str) -> str:
    return f"score: {assertion}"
