import random
from datetime import UTC, datetime

from shiftmap.evaluation.findings import TrendPoint, TrendValue
from shiftmap.evaluation.sections.trend import plot_trend
from shiftmap.report.wording import shorten_names


def test_one_fall_among_a_thousand_runs_is_drawn():
    points = [
        TrendPoint(
            run_id=run,
            version=None,
            created_at=datetime.now(UTC),
            outcome="passed",
            pinned=False,
            assertions=[TrendValue(name="tone", pass_rate=1, mean=2.5 if run == 437 else 4.6)],
        )
        for run in range(1000)
    ]
    (chart,) = plot_trend("", points, {})
    marks = chart.series[0].marks
    assert len(marks) < 130
    assert [(mark.label, mark.value) for mark in marks if mark.value != 4.6] == [("run 437", 2.5)]


def test_shortened_names_never_read_the_same():
    rng, words = random.Random(0), ["support-assistant", "v1", "v12", "2026-03-01", "rewrite", ""]
    for _ in range(300):
        names = {"-".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(6)}
        assert len(set(shorten_names(sorted(names), 12).values())) == len(names)
    long = [f"support-assistant-prompt-v{number}" for number in (9, 10)]
    assert list(shorten_names(long, 12).values()) == ["…v9", "…v10"]
    dated = [f"assistant-2026-10-{day}-gpt-4.1-mini" for day in ("09", "28")]
    assert list(shorten_names(dated, 12).values()) == ["…09…", "…28…"]
