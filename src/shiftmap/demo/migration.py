"""Made-up results of three simulated models, for the demo and examples/migration.csv.

The medium model is as good as the large one. The small one refuses most questions in German.
"""

import random

_ITEMS, _GERMAN_SHARE, _REFUSED_SHARE = 300, 0.2, 0.7
_REFUSAL = "I'm sorry, but I can't help with that."
_GOODS = (("lamps", "Lampen"), ("mugs", "Tassen"), ("plants", "Pflanzen"), ("books", "Bücher"))
# Each question and its answer, in English and in German.
_WORDINGS = (
    ("What do {} {} at €{} each cost?", "Was kosten {} {} zu je {} €?"),
    ("I want {} {} at €{} each. What do I owe?", "Ich möchte {} {} zu je {} €. Was zahle ich?"),
    ("How much are {} {} if one is €{}?", "Wie teuer sind {} {}, wenn ein Stück {} € kostet?"),
)
_ANSWERS = ("The total is €{}.", "Das macht {} €.")
# Each model's dollars and seconds a call.
_MODELS = {"large": (0.004, 1.8), "medium": (0.0012, 0.9), "small": (0.0003, 0.4)}


def migration_results() -> list[dict[str, str]]:
    """Make a row for each model and item."""
    rng = random.Random(1)
    rows = []
    for number in range(1, _ITEMS + 1):
        is_german, difficulty = rng.random() < _GERMAN_SHARE, rng.random()
        amount, price, goods = rng.randint(3, 19), rng.randint(4, 45), rng.choice(_GOODS)
        question = rng.choice(_WORDINGS)[is_german].format(amount, goods[is_german], price)
        for model, (cost, seconds) in _MODELS.items():
            is_right = difficulty + rng.gauss(0, 0.008) < 0.93
            output = _ANSWERS[is_german].format((amount if is_right else amount - 1) * price)
            if model == "small" and is_german and rng.random() < _REFUSED_SHARE:
                output = _REFUSAL
            rows.append(
                {
                    "id": f"q{number}",
                    "model": model,
                    "input": question,
                    "expected": str(amount * price),
                    "output": output,
                    "cost": str(cost),
                    "latency": f"{seconds * rng.uniform(0.7, 1.3):.2f}",
                }
            )
    return rows
