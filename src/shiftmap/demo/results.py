"""Made-up results of two simulated prompts, for the server's example and examples/results.csv.

The second prompt asks for brevity. Its answers get shorter, and its unit conversions get worse.
"""

import calendar
import random
from collections.abc import Callable
from dataclasses import dataclass

_ITEMS_PER_CATEGORY = 60
_UNITS = (("feet", "inches", 12), ("hours", "minutes", 60), ("pounds", "ounces", 16))
_GOODS = ("notebooks", "cables", "mugs", "lamps", "batteries", "plants")


@dataclass(frozen=True)
class _Question:
    text: str
    right: str
    wrong: str
    working: str  # with {} for the answer given


def _order(rng: random.Random) -> _Question:
    amount, price, delivery = rng.randint(3, 19), rng.randint(4, 45), rng.randint(3, 9)
    return _Question(
        f"What do {amount} {rng.choice(_GOODS)} at ${price} each cost, with ${delivery} delivery?",
        str(amount * price + delivery),
        str(amount * price),
        f"The goods cost {amount} x ${price} = ${amount * price}. The total is ${{}}.",
    )


def _conversion(rng: random.Random) -> _Question:
    (large, small, factor), whole = rng.choice(_UNITS), rng.randint(2, 90)
    return _Question(
        f"How many {small} are {whole}.5 {large}?",
        str(whole * factor + factor // 2),
        str(whole * factor + 5),
        f"Multiply {whole}.5 {large} by {factor}. The answer is {{}} {small}.",
    )


def _weekday(rng: random.Random) -> _Question:
    start, days = rng.randrange(7), rng.randint(8, 99)
    names = calendar.day_name
    return _Question(
        f"A parcel leaves on {names[start]} and arrives {days} days later. On which weekday?",
        names[(start + days) % 7],
        names[(start + days - 1) % 7],
        f"{days} days are {days // 7} weeks and {days % 7} more. The answer is {{}}.",
    )


def _refund(rng: random.Random) -> _Question:
    limit, days = rng.choice((14, 30, 60, 90)), rng.randint(5, 120)
    answers = ("Yes", "No") if days <= limit else ("No", "Yes")
    return _Question(
        f"Returns are accepted for {limit} days. Can I return {rng.choice(_GOODS)} on day {days}?",
        *answers,
        f"I compared day {days} with the limit of {limit} days. Answer: {{}}",
    )


# Each category's questions, and the share that each prompt gets right.
_CATEGORIES: dict[str, tuple[Callable[[random.Random], _Question], float, float]] = {
    "orders": (_order, 0.9, 0.88),
    "units": (_conversion, 0.93, 0.6),
    "dates": (_weekday, 0.8, 0.8),
    "returns": (_refund, 0.95, 0.97),
}


def example_results() -> list[dict[str, str]]:
    rng = random.Random(4)
    rows = []
    for category, (ask, *skills) in _CATEGORIES.items():
        for number in range(1, _ITEMS_PER_CATEGORY + 1):
            question, difficulty = ask(rng), rng.random()
            a, b = (
                question.right if difficulty + rng.gauss(0, 0.06) < skill else question.wrong
                for skill in skills
            )
            rows.append(
                {
                    "id": f"{category}-{number}",
                    "category": category,
                    "input": question.text,
                    "expected": question.right,
                    "output_a": question.working.format(a),
                    "output_b": rng.choice(("{}", "{}.", "**{}**", "Answer: {}")).format(b),
                }
            )
    return rows
