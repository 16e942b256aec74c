"""Every number in every kind of report opens the items that it counts.

The pinned cases are all followed, so a new section is covered once one of them shows it.
"""

import re
from itertools import combinations
from urllib.parse import parse_qs

import polars as pl
import pytest

import shiftmap
from shiftmap.demo.tour import DEMOS
from tests.html.samples import select
from tests.judges import test_pairwise as pairwise
from tests.snapshots import cases

pytestmark = pytest.mark.heavy

FOLLOW_EVERY_LINK = """async () => {
    const [browser, found] = [document.querySelector(".browser"), new Map()];
    for (const link of document.querySelectorAll(".findings a[href^='#items']")) {
        const address = link.getAttribute("href");
        const reading = link.dataset.reading?.split(": ").at(-1);
        const shown = (link.closest(".note")?.textContent ?? reading ?? link.textContent).trim();
        if (found.has(address + shown)) continue;
        link.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
        while (browser.ariaBusy === "true") await new Promise((wake) => setTimeout(wake));
        const status = browser.querySelector(".status").textContent;
        const kind = link.closest(".note") ? "note" : link.closest("th") ? "name" : "number";
        found.set(address + shown, { address, shown, status, kind });
    }
    return [...found.values()];
}"""


def unpaired_and_refused():
    def say(number, version):
        lot = cases.chance(number, version)
        return (
            ""
            if lot < 0.1
            else "I cannot help with that."
            if lot < 0.2
            else "yes"
            if lot < 0.7
            else "no"
        )

    rows = [
        {"id": number, "version": version, "expected": "yes", "output": say(number, version)}
        for version, numbers in (("old", range(60)), ("new", range(15, 80)))
        for number in numbers
    ]
    return shiftmap.compare(rows)


def several_scores():
    rows = [
        {"id": number, "version": version}
        | {"toxicity": int(cases.chance(number, version) < rate)}
        | {"correct": int(cases.chance(version, number) < 0.8)}
        for version, rate in (("old", 0.1), ("new", 0.5))
        for number in range(60)
    ]
    return shiftmap.compare(rows, columns={"score": "toxicity"}, lower_is_better=True)


def discovered_group():
    rows = cases.paired(240, 0.95, lambda row: 0.1 if int(row["id"][1:]) % 6 == 0 else 0.95)
    for row in rows[::6]:
        row["input"] += " Answer urgently."
    report = shiftmap.compare([row | {"category": None} for row in rows])
    assert report.result.discovered
    return report


def example(folder, dataset, code="app.py"):
    folder = cases.EXAMPLES / folder
    targets = [f"python:{folder / code}:{name}" for name in ("old", "new")]
    return cases.run(folder / dataset, targets)


def labelled():
    labels = [
        {"id": f"q{number}", "version": version, "label": int(cases.chance(number, version) < 0.8)}
        for number in range(40)
        for version in "AB"
    ]
    return shiftmap.compare(cases.paired(60, 0.8, 0.7), labels=pl.DataFrame(labels))


def pooled_evaluation():
    prompts = ["My order is late.", "It came broken."]
    for version, rate in (("v1", 0.9), ("v2", 0.9), ("v3", 0.9), ("v4", 0.3)):
        report = cases.evaluate(version, rate, prompt=prompts)
    assert report.result.baseline.pooled_run_ids
    return report


REPORTS = {
    **{
        name: make
        for name, make in cases.CASES.items()
        if not re.search("dry_run|^show|history|cut_short", name)
    },
    **{f"demo_{act.name}": act.report for act in DEMOS},
    **{
        make.__name__: make
        for make in (
            unpaired_and_refused,
            several_scores,
            discovered_group,
            labelled,
            pooled_evaluation,
        )
    },
    "fields": lambda: example("extraction", "invoices.jsonl"),
    "classes": lambda: example("classifier", "tickets.csv"),
    "tools": lambda: example("agent", "requests.jsonl", "simulated.py"),
    "pairwise": lambda: shiftmap.compare(
        pairwise.rows(win=9, loss=4, tie=3, broken=1), judge=pairwise.fair, pairwise=True
    ),
}


def list_means(rows):
    return [rows[name].mean() or 0 for name in ("score_a", "score_b") if name in rows]


def list_readings(index, filters):
    """List what a percentage may be: the items' mean score, or their share of a wider choice."""
    rows, scores = (
        select(index, filters),
        [name for name in ("score_a", "score_b") if name in index],
    )
    yield from list_means(rows)
    for size in range(len(filters)):
        for kept in combinations(filters, size):
            wider = select(index, {facet: filters[facet] for facet in kept})
            for whole in (wider, wider.drop_nulls(scores)):
                yield rows.height / max(whole.height, 1)


def find_fault(link, index, is_estimated):
    pairs = parse_qs(link["address"].partition("?")[2], keep_blank_values=True)
    filters = {name.removeprefix("f."): values for name, values in pairs.items()}
    shown, status = (link[part].replace(",", "") for part in ("shown", "status"))
    listed = re.match(r"\d+", status)[0]
    counts = {listed, *re.findall(r"variants of (\d+)", status)}
    if int(listed) != select(index, filters).height:
        return "the list is not what the address selects"
    if link["kind"] == "note":
        # A map's rates are over all the cases that it names, whether or not they changed.
        said = re.findall(r"(\d+) (?:item|case)s?\b", shown) or re.findall(
            r" in (\d+) of \d+ ", shown
        )
        return said and not counts & set(said) and "the list is not the items that are told of"
    if count := link["kind"] == "number" and re.fullmatch(r"(\d+)( of \d+)?", shown):
        counts |= {f"{mean:.0f}" for mean in list_means(select(index, filters)) if mean >= 100}
        return count[1] not in counts and "the list is not the count"
    share = re.fullmatch(r"(\d+(?:\.(\d))?)%", shown)
    if share and link["kind"] == "number" and not is_estimated:
        gaps = (abs(100 * reading - float(share[1])) for reading in list_readings(index, filters))
        return min(gaps) > (0.051 if share[2] else 0.51) and "the list is not the share"
    return listed == "0" and not re.match(r"0(\.0+)?(?![.\d])", shown) and "the list is empty"


def check_every_link(page, report):
    evidence, found = report.evidence.on_page or report.evidence, report.to_dict()
    found = found.get("comparison") or found
    answers = evidence.details(pl.int_range(evidence.index.height, eager=True))["answers_a"]
    # Rates over repeats, and those that are corrected or weighted, are no ratio of two counts.
    is_estimated = answers.list.len().max() > 1 or found.get("labels") or found.get("stopping")
    links = page.evaluate(FOLLOW_EVERY_LINK)
    assert links
    faults = [(find_fault(link, evidence.index, is_estimated), link) for link in links]
    assert [fault for fault in faults if fault[0]] == []


@pytest.mark.parametrize("name", REPORTS)
def test_every_number_opens_its_items_and_the_page_fits_a_phone(show, name, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFTMAP_STORE", str(tmp_path / "store.db"))
    report = REPORTS[name]()
    page = show(report.render("html"))
    assert page.locator("h1").inner_text() == report.blocks()[0].text
    check_every_link(page, report)
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    "name",
    [
        "llmdrift/prime_gpt4.csv.xz",
        "bbh/direct_vs_cot.csv.xz",
        "llm-stability/gpt35_vs_gpt4o_5runs.csv.xz",
        "llm-stability/all_runs.long.csv.xz",
    ],
)
def test_every_number_opens_its_items_in_public_data(show, shared, name):
    report = shiftmap.compare(shared / "data" / name)
    check_every_link(show(report.render("html")), report)
