"""What a newcomer reads in a report: no noise, and cells that show what differs."""

import shiftmap

LABELS = ("legal", "billing")


def rows(**columns):
    """Make 30 items. A column's text may hold `{}` for the item's number."""
    return [
        {"id": number}
        | {
            name: value.format(number) if isinstance(value, str) else value
            for name, value in columns.items()
        }
        for number in range(30)
    ]


def test_a_few_milliseconds_are_not_a_shift_of_latency():
    def is_shift(latency_b):
        report = shiftmap.compare(rows(score_a=1, score_b=1, latency_a=0.001, latency_b=latency_b))
        return next(part.shifted for part in report.behaviour.measures if part.name == "latency")

    assert (is_shift(0.0013), is_shift(0.05)) == (False, True)


def test_regressions_skip_the_template_and_the_words_that_both_outputs_start_with():
    template = "You answer questions for an online shop. Use only the context below. Question: "
    outputs = {"output_a": "It is sent within a week.", "output_b": "It is sent within a month."}
    text = str(shiftmap.compare(rows(input=template + "{}?", score_a=1, score_b=0, **outputs)))
    first = text.partition("Regressions")[2].splitlines()[2]
    assert " ".join(first.split()).startswith("0 …Question: 0? …a week. …a month.")


def test_a_direction_is_explained_only_where_it_is_a_guess(tmp_path):
    texts = rows(input="Q{}", output_a="Yes.", output_b="No.")
    scorer = {"name": "faithful", "type": "semantic", "criterion": "is faithful"}
    judged = shiftmap.compare(
        texts, judge=lambda text: '{"score": 1}', metric=scorer, store=tmp_path / "s.db"
    )
    assert "higher is better" not in str(judged)
    read = shiftmap.compare(rows(faithful_a=1, faithful_b=0), scorer="faithful")
    assert "higher is better, as the score's name has 'faithful'" in str(read)


def test_a_headline_names_the_worse_parts_before_the_overall_score():
    labels = ["legal"] * 10 + ["billing", "shipping"] * 75
    table = [
        {
            "id": number,
            "expected": label,
            "output_a": "billing" if label == "shipping" and number < 38 else label,
            "output_b": "billing" if label == "legal" else label,
        }
        for number, label in enumerate(labels)
    ]
    assert shiftmap.compare(table).summary.startswith(
        "Worse in class legal and in macro-F1. The overall score is inconclusive: B scores 93.8%"
    )


def test_a_run_can_require_the_recall_of_a_class(tmp_path):
    table = [{"input": f"{label} {n}", "expected": label} for label in LABELS for n in range(10)]
    targets = [lambda text: text.split()[0], lambda text: "billing"]
    reports = [
        shiftmap.run(table, targets, require=f"{label}:recall>=0.8", store=tmp_path / "s.db")
        for label in LABELS
    ]
    assert [report.exit_status for report in reports] == [1, 0]
