"""A run's summary tells its scorer's failures from its target's."""

import pytest

import shiftmap


@pytest.mark.parametrize(
    ("lost", "words"),
    [(5, "the scorer failed on 5 answers"), (15, "15 of them because the scorer")],
)
def test_a_scorer_that_raises_fails_no_call(lost, words):
    rows = [{"input": str(number), "expected": str(number)} for number in range(20)]
    report = shiftmap.run(rows, lambda text: text, metric=lambda output: 1 / (int(output) >= lost))
    [run] = report.runs
    assert (run.errors, run.scorer_errors) == (0, lost)
    assert words in " ".join(str(report).split())
    with pytest.raises(shiftmap.Error):
        report.require("errors==0")
