from itertools import combinations

import numpy as np
import pytest

import shiftmap


def rows_of(marks):
    return [
        {"id": f"q{item}", "repeat": repeat, "correct": bool(mark)}
        for item, own in enumerate(marks)
        for repeat, mark in enumerate(own)
    ]


def count_every_choice(marks, k):
    chances = [
        np.mean([all(some) for some in combinations(own, k)]) for own in marks if own[k - 1 :]
    ]
    return np.mean(chances)


def test_pass_k_is_the_share_of_choices_of_k_repeats_that_all_pass():
    rng = np.random.default_rng(0)
    a, b = ((rng.random((30, 4)) < rate).tolist() for rate in (0.8, 0.5))
    b[3] = b[3][:2]
    report = shiftmap.compare(rows_of(a), rows_of(b))
    result = report.to_dict()
    for side, marks in (("a", a), ("b", b)):
        assert result[side]["passK"] == pytest.approx(
            [count_every_choice(marks, k) for k in (1, 2, 3, 4)]
        )
        assert result[side]["passK"][0] == pytest.approx(result[side]["score"])
        assert result["scores"][0]["passK"][side] == result[side]["passK"]
    assert "pass^1 to pass^4" in report.render("text")


def test_there_is_no_pass_k_without_repeats_or_for_graded_scores():
    once = shiftmap.compare(rows_of([[True], [False]]), rows_of([[False], [False], [True]]))
    graded = [{"id": f"q{n % 5}", "repeat": n // 5, "score": n / 20} for n in range(15)]
    for report in (once, shiftmap.compare(graded, graded[::-1])):
        assert report.to_dict()["b"]["passK"] == []
        assert "pass^" not in report.render("text")


def test_one_run_has_its_pass_k(tmp_path):
    answers = iter("112")
    report = shiftmap.run(
        [{"input": "one?", "expected": "1"}],
        target=lambda text: next(answers),
        repeats=3,
        store=tmp_path / "store.db",
    )
    assert report.to_dict()["runs"][0]["passK"] == pytest.approx([2 / 3, 1 / 3, 0])
    assert "66.7%, 33.3%, 0.0%" in report.render("text")


def test_a_few_duplicate_rows_measure_no_noise():
    rows = [
        {"input": f"Is {n} odd?", "expected": "yes", "output_a": "yes", "output_b": said}
        for n, said in enumerate(["yes", "no"] * 20)
    ]
    few = shiftmap.compare(rows + rows[:2], require="flaky==0")
    assert (few.behaviour.answers_differ.noise, few.exit_status) == (None, 3)
    assert "between repeats" not in str(few)
    most = shiftmap.compare(rows + rows[:30], require="flaky==0")
    assert (most.behaviour.answers_differ.noise, most.exit_status) == (0, 0)
    with pytest.raises(shiftmap.Error, match="needs two versions"):
        shiftmap.compare([{"input": row["input"], "score": 1} for row in rows + rows[:2]])
