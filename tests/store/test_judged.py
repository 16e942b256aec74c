"""Judges' verdicts and reasons on both databases, also in a store that release 0.1.0 wrote."""

import json

import shiftmap
from tests.store.test_upgrading import get_revision, old, report_all  # noqa: F401

REASON = "It's \0 100% 丁寧 \N{THUMBS UP SIGN}; %s \\0 :name"


def judge(question):
    return json.dumps({"reason": REASON, "score": int("NO" in question), "winner": "tie"})


def test_a_reason_comes_back_as_it_was_given(store):
    options = {"judge": judge, "criterion": "is loud", "store": store}
    shiftmap.run([{"id": 1, "input": "no"}], [str.upper, str.lower], **options)
    stored, again = shiftmap.compare(1, 2, store=store), shiftmap.compare(1, 2, **options)
    assert stored.regressions[0].reason_b == again.regressions[0].reason_b == REASON
    first, second = (shiftmap.compare(1, 2, pairwise=True, **options) for _ in "12")
    assert (again.judge.calls, first.judge.calls, second.judge.calls) == (0, 2, 0)
    assert REASON in second.to_frame()["reason_b"][0]


def test_runs_of_the_first_release_are_judged_once_and_keep_their_figures(old):  # noqa: F811
    before = report_all(old)
    options = {"judge": judge, "criterion": "is loud", "store": old}
    planned = shiftmap.compare("baseline", "v2", dry_run=True, **options).calls
    assert get_revision(old) == "0001"
    first, second = (shiftmap.compare("baseline", "v2", **options) for _ in "12")
    assert (first.judge.calls, second.judge.calls) == (planned, 0) != (0, 0)
    assert second.to_frame()["reason_b"].drop_nulls()[0] == REASON
    assert (get_revision(old), report_all(old)) == ("0002", before)
