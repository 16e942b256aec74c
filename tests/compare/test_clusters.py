"""Items that share a document, a conversation or an input are tested as clusters."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import shiftmap
from shiftmap import Error, Policy, compare
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_runs
from shiftmap.server.calculate.calculate import calculate
from shiftmap.server.calculate.envelope import Inputs, Links
from tests.compare.simulated import coverage, fails_gate, in_documents, simulate
from tests.server.serving import BASE

LONG = "The committee met in the old town hall to discuss the harbour, and " * 4


def documents(changes, size=20, column="doc_id", name=lambda doc: f"d{doc}"):
    """Every item of a document changes alike: -1, 0 or 1."""
    sizes = np.broadcast_to(size, len(changes))
    return [
        {"id": f"{doc}-{n}", column: name(doc), "score_a": int(by <= 0), "score_b": int(by >= 0)}
        for doc, by in enumerate(changes)
        for n in range(sizes[doc])
    ]


def copies(questions=10, times=30, **fixed):
    return [
        {"id": f"{copy}-{n}", "input": f"Q{n}", "expected": "1", "output_a": "1"}
        | {"output_b": "1" if n else "2"}
        | {name: make(n, copy) for name, make in fixed.items()}
        for copy in range(times)
        for n in range(questions)
    ]


MIXED = [1, -1, -1] + [0] * 9


def test_two_documents_that_fall_and_one_that_rises_are_no_finding():
    report = compare(documents(MIXED), gate=True)
    assert (report.verdict, report.exit_status, report.items) == ("inconclusive", 3, 240)
    assert report.to_dict()["clusters"] == {"column": "doc_id", "count": 12}
    assert (report.test, report.p_value, report.mcnemar_p) == ("sign-flip", 1, None)
    for format in ("text", "markdown", "junit", "html"):
        assert "240 items count as 12 clusters" in report.render(format)
    assert "more clusters" in report.render("markdown")
    assert compare(documents(MIXED), cluster="none").verdict == "worse"


def test_equal_clusters_give_what_one_item_for_each_would():
    clustered, single = compare(documents(MIXED)), compare(documents(MIXED, size=1))
    assert single.clusters is None
    assert clustered.interval == pytest.approx(single.interval)
    assert clustered.reach == single.reach


def test_unequal_clusters_keep_the_mean_over_items_and_flip_whole_sums():
    changes, sizes = [-1] * 7 + [1, 1, 0], [9, 8, 7, 5, 3, 2, 2, 1, 4, 30]
    report = compare(documents(changes, sizes))
    sums = np.multiply(changes, sizes)
    oracle = stats.permutation_test([sums], np.sum, permutation_type="samples")
    assert report.p_value == pytest.approx(oracle.pvalue)
    assert report.delta == pytest.approx(sums.sum() / sum(sizes))


@pytest.mark.parametrize(
    ("column", "name", "is_cluster"),
    [
        ("Conversation ID", lambda doc: doc, True),
        ("context", lambda doc: f"{LONG}{'so ' * doc}", True),
        ("document", lambda doc: f"{'abcdefghijkl'[doc]}.pdf", True),
        ("context", lambda doc: ("billing", "returns", "login")[doc % 3], False),
        ("context", lambda doc: LONG, False),
        ("doc_id", lambda doc: ("", "n/a", "-")[doc % 3], False),
        ("category", lambda doc: f"c{doc}", False),
        ("category_id", lambda doc: doc, False),
    ],
)
def test_which_columns_make_clusters(column, name, is_cluster):
    found = compare(documents(MIXED, 3, column, name)).clusters
    assert (found and (found.column, found.count)) == ((column, 12) if is_cluster else None)


def test_any_column_can_be_named_and_a_wrong_name_is_refused():
    rows = documents(MIXED, column="Author")
    assert compare(rows, cluster="author").clusters.count == 12
    with pytest.raises(Error, match="no column 'writer'"):
        compare(rows, cluster="writer")


def test_a_doc_id_with_several_questions_is_no_item_id():
    rows = [{"question": row.pop("id"), "expected": "1", **row} for row in documents(MIXED, 3)]
    report = compare(rows)
    assert (report.items, report.clusters.column, report.clusters.count) == (36, "doc_id", 12)
    assert shiftmap.run(rows, lambda text: "1", progress=False).runs[0].clusters.count == 12


def test_copies_of_a_question_count_once():
    report = compare(copies())
    assert report.verdict == "inconclusive"
    assert report.to_dict()["clusters"] == {"column": "input", "count": 10}


def test_the_calculate_endpoint_says_that_its_tallies_mislead():
    inputs = Inputs(data=pl.DataFrame(copies()).write_csv())
    envelope = calculate(inputs, Links.under(BASE))
    assert envelope.result.significant
    assert envelope.summary.startswith("`result` misleads here")


def test_copies_are_found_in_a_file_too_large_for_memory(tmp_path):
    pl.DataFrame(copies()).write_csv(tmp_path / "large.csv")
    runs = read_runs(tmp_path / "large.csv", Policy(), limits=Limits(in_memory_bytes=0))
    assert runs[0].text is not None
    assert compare(*runs).clusters.count == 10


@pytest.mark.parametrize(
    "fixed",
    [
        {"input": lambda n, copy: "Describe the image."},
        {"input": lambda n, copy: "N/A" if n < 4 else f"{n} {copy}"},
        {"input": lambda n, copy: f"Q{n} {max(copy, 1)}" if n == 0 else f"{n} {copy}"},
        {"expected": lambda n, copy: str(1 + copy % 2)},
        {"category": lambda n, copy: f"c{n}"},
        {"context": lambda n, copy: f"{LONG} {n} {copy}"},
    ],
    ids=["constant", "placeholder", "a few duplicates", "two answers", "category", "own context"],
)
def test_a_repeated_input_is_not_always_a_copy(fixed):
    assert compare(copies(**fixed)).clusters is None


def test_slices_count_the_clusters_that_they_have():
    rows = documents([-1] * 10 + [1] * 10)
    for row in rows:
        doc = int(row["doc_id"][1:])
        row["category"] = "two" if doc < 2 else "eight" if doc < 10 else "rest"
    slices = {part.value: part for part in compare(rows).slices}
    assert (slices["two"].items, slices["two"].p_value, slices["two"].too_few) == (40, 0.5, True)
    assert (slices["eight"].p_value, slices["eight"].verdict) == (pytest.approx(2 / 2**8), "worse")


@pytest.mark.parametrize(("count", "status"), [(29, 3), (30, 0)])
def test_that_nothing_got_worse_takes_thirty_clusters(count, status):
    assert compare(documents([0] * count, size=5), gate=True).exit_status == status


def test_classes_are_tested_by_cluster_too():
    def label(n, copy):
        return ("billing", "legal", "returns")[n % 3]

    rows = copies(expected=label, output_a=label, output_b=lambda n, copy: label(n or 1, copy))
    assert compare(rows).classes.macro_f1.verdict == "inconclusive"
    assert compare(rows, cluster="none").classes.macro_f1.verdict == "worse"


def test_behaviour_is_tested_by_cluster_too():
    rows = copies(output_b=lambda n, copy: "1" if n else "It is 1.")
    for cluster, shifted in ((None, False), ("none", True)):
        measures = compare(rows, cluster=cluster).behaviour.measures
        assert any(measure.shifted for measure in measures) == shifted


@pytest.mark.heavy
@pytest.mark.parametrize("spread", [0, 1.2])
def test_an_unchanged_model_seldom_fails_on_correlated_items(spread):
    results = simulate(300, in_documents, 25, spread, 0)
    assert fails_gate(results) <= 0.05
    assert coverage(results, 0) >= 0.95


def dataset(docs, size):
    return [
        {"id": f"{doc}-{n}", "doc_id": doc, "input": f"{doc} {n}", "expected": "yes"}
        for n in range(max(size(doc) for doc in range(docs)))
        for doc in range(docs)
        if n < size(doc)
    ]


def wrong_on(is_wrong):
    return lambda text: "no" if is_wrong(int(text.split()[0])) else "yes"


def test_a_single_runs_interval_counts_clusters_and_so_do_stored_runs():
    def run(size, is_wrong, **options):
        rows = dataset(12, lambda doc: size)
        return shiftmap.run(rows, wrong_on(is_wrong), progress=False, **options)

    single = run(1, lambda doc: doc < 3).runs[0]
    report = run(8, lambda doc: doc < 3, version="old")
    assert report.runs[0].interval == pytest.approx(single.interval)
    assert "96 items count as 12 clusters" in str(report)
    run(8, lambda doc: doc < 5, version="new")
    stored = compare("old", "new")
    assert (stored.clusters.count, stored.verdict) == (12, "inconclusive")


def test_a_wrong_column_is_refused_before_any_call():
    asked = []
    with pytest.raises(Error, match="to cluster by"):
        shiftmap.run(dataset(3, lambda doc: 2), lambda text: asked.append(text), cluster="writer")
    assert not asked


def test_stopping_early_takes_whole_clusters():
    def run(is_wrong, **options):
        rows = dataset(60, lambda doc: 3 + doc % 3)
        return shiftmap.run(rows, wrong_on(is_wrong), progress=False, **options)

    run(lambda doc: False, version="old")
    stopped = run(lambda doc: True, against="old", stop_early=True, version="new")
    result = stopped.comparison
    assert (result.verdict, result.test, result.stopping.settled) == ("worse", "sequential", True)
    assert 8 <= result.clusters.count < 30
    sizes = stopped.to_frame().group_by(pl.col("id").str.extract(r"\d+", 0).cast(int)).len()
    assert all(size == 3 + doc % 3 for doc, size in sizes.iter_rows())
    assert compare("old", "new").interval == result.interval
    with pytest.raises(Error, match='cluster="doc_id"'):
        compare("old", "new", cluster="none")

    few = run(lambda doc: doc < 4, against="old", stop_early=True, version="few").comparison
    assert (few.verdict, few.clusters.count) == ("inconclusive", 60)


def test_a_logs_long_context_makes_clusters(tmp_path):
    for side in "ab":
        samples = [
            {"id": row["id"], "epoch": 1, "input": row["id"], "target": "x"}
            | {"metadata": {"context": LONG + row["doc_id"]}}
            | {"scores": {"match": {"value": row[f"score_{side}"]}}}
            for row in documents(MIXED, 3)
        ]
        log = {"version": 2, "status": "success", "eval": {"task": "t", "model": side}}
        (tmp_path / f"{side}.json").write_text(json.dumps(log | {"samples": samples}))
    report = compare(tmp_path / "a.json", tmp_path / "b.json")
    assert (report.clusters.column, report.clusters.count, report.slices) == ("context", 12, [])
