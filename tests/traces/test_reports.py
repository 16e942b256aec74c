"""Tool calls in every report, in stored runs and in exported baselines."""

import json

import polars as pl
import pytest

import shiftmap
from shiftmap.core.chat.calls import with_calls
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.runs import read_all
from shiftmap.store.exported import ExportedBaseline, read_exported, write_exported
from tests.browser import chromium, settled, tab  # noqa: F401
from tests.traces.test_tables import ROWS, says, user


def converse(amount, *, detour=False):
    def use(name, result="ok", **arguments):
        return [says(None, **{name: arguments}), {"role": "tool", "content": result}]

    lookups = [message for number in range(12) for message in use("find", order=number)]
    return [
        user("Refund me."),
        says("Surely." if detour else "Of course."),
        user("Thanks."),
        *lookups,
        *(use("think", "Error: <img src=x onerror=alert(1)>") if detour else []),
        *use("refund", account="a-long-name", amount=amount),
    ]


def write_version(tmp_path, name, reward, **changes):
    rows = [{"id": item, "reward": reward, "traj": converse(**changes)} for item in range(8)]
    (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    return tmp_path / f"{name}.json"


@pytest.fixture(params=["files", "stored"])
def report(request, tmp_path):
    old = write_version(tmp_path, "old", 1, amount=5)
    new = write_version(tmp_path, "new", 0, amount=50, detour=True)
    with shiftmap.Store(tmp_path / "store.db") as store:
        if request.param == "stored":
            old, new = (store.save(run).info.id for run in read_all([old, new], Policy()))
        yield shiftmap.compare(old, new, store=store)


def test_lists_show_the_calls_from_where_they_part(report, tmp_path):
    assert report.to_dict()["regressions"][0]["callsA"].endswith('"a-long-name","amount":5})')
    assert "… refund(" in report.render()
    assert "… think(" in report.render("markdown")
    report.save_items(tmp_path / "items.csv")
    assert pl.read_csv(tmp_path / "items.csv")["calls_b"][0].startswith('find({"order":0}); find(')


@pytest.mark.heavy
def test_the_page_aligns_the_steps_and_opens_where_the_calls_part(report, tab, tmp_path):  # noqa: F811
    (tmp_path / "report.html").write_text(report.render("html"))
    tab.page.goto((tmp_path / "report.html").as_uri())
    view = settled(tab.page).locator(".conversations")
    rows = view.locator(".parting ~ .row").evaluate_all(
        "rows => rows.map(row => [...row.children].map(line => line.innerText))"
    )
    assert rows == [
        ["", "Step 14 calls\nthink({})"],
        ["", "Tool error\nError: <img src=x onerror=alert(1)>"],
        [
            'Step 14 calls\nrefund({"account":"a-long-name","amount":5})',
            'Step 15 calls\nrefund({"account":"a-long-name","amount":50})',
        ],
        ["Result\nok"] * 2,
    ]
    assert view.locator(".tool_call .differs").all_inner_texts() == ["5", "50"]
    frame, parting = view.bounding_box(), view.locator(".parting").bounding_box()
    assert frame["y"] < parting["y"] < frame["y"] + frame["height"]


def test_an_exported_baseline_keeps_its_calls_and_tools(tmp_path):
    def describe(run):
        trials = with_calls(run).trials
        return trials["calls"].to_list(), list(map(json.loads, trials["tools"]))

    run, path = read_all([ROWS], Policy())[0], tmp_path / "baseline.json"
    with shiftmap.Store(tmp_path / "store.db") as store:
        for source in (with_calls(run), store.load(store.save(run).info.id)):
            baseline = ExportedBaseline(source, {})
            write_exported([baseline], path)
            [read] = read_exported(path)
            assert describe(read.run) == describe(run)
            assert read.run.conversations([0, 1]) == run.conversations([0, 1])
            assert path.read_text().count('"tools"') == 1
    path.write_text(path.read_text().replace("tool_call", "toll_call"))
    with pytest.raises(Error, match="damaged"):
        read_exported(path)
