"""The fields of JSON answers, and the classes of a closed set of labels."""

import json

import numpy as np
import polars as pl
import pytest

import shiftmap
from tests.compare.structured import (
    classifiers,
    confusion_chances,
    extractors,
    name_classes,
    true_macro_f1,
)


def compare_documents(*rows, **options):
    """Each row is an expected value and two outputs, as text or as values to write as JSON."""
    names = ("expected", "output_a", "output_b")
    texts = [[own if isinstance(own, str) else json.dumps(own) for own in row] for row in rows]
    return shiftmap.compare([dict(zip(names, row, strict=True)) for row in texts], **options)


def mistakes_of_b(report):
    return {
        (field.name, outcome)
        for field in report.fields
        for outcome, share in field.outcomes_b
        if share
    }


@pytest.fixture(scope="module")
def documents():
    return extractors(np.random.default_rng(0), 300, 6, drop=0.15)


@pytest.fixture(scope="module")
def labels():
    """The sixth of twelve classes collapses."""
    chances = confusion_chances(12), confusion_chances(12, lost=5)
    return classifiers(np.random.default_rng(0), 700, *chances)


ORDER = {"id": 1, "to": {"city": "Oslo"}, "lines": [{"n": 1}, {"n": 2}], "tags": ["a"], "x": None}


@pytest.mark.parametrize(
    ("changes", "mistakes"),
    [
        ({"id": 1.0}, set()),
        ({"id": True}, {("id", "wrong")}),
        ({"id": "1"}, {("id", "wrong")}),
        ({"id": None}, {("id", "missing")}),
        ({"x": 0}, {("x", "invented")}),
        ({"to": {"town": "Oslo"}}, {("to.city", "missing"), ("to.town", "invented")}),
        ({"to": "Oslo"}, {("to.city", "missing")}),
        ({"lines": [{"n": 1}, {"n": 3}]}, {("lines[].n", "wrong")}),
        ({"lines": [{"n": 1}]}, {("lines[].n", "missing")}),
        ({"lines": [{"n": 1}, {"n": 2}, {"n": 3}]}, {("lines[]", "invented")}),
        ({"tags": ["a", "b"]}, {("tags", "wrong")}),
    ],
)
def test_a_field_is_right_missing_wrong_or_invented(changes, mistakes):
    report = compare_documents((ORDER, ORDER, ORDER | changes))
    assert mistakes_of_b(report) == mistakes
    assert report.b.score == (not mistakes)


@pytest.mark.parametrize(
    ("output", "mistakes"),
    [
        ({"city": "NYC", "unit": "C", "days": [2]}, set()),
        ({"city": "New York", "days": [1]}, set()),
        ({"city": "Boston", "days": [1]}, {("city", "wrong")}),
        ({"unit": "F", "days": [1]}, {("city", "missing"), ("unit", "wrong")}),
        ({"city": "NYC", "days": [True]}, {("days", "wrong")}),
    ],
)
def test_alternatives_hold_for_the_document_and_its_fields(output, mistakes):
    expected = {
        "city": {"$any": ["NYC", "New York"]},
        "unit": {"$any": ["C"], "$optional": True},
        "days": [{"$any": [1, 2]}],
    }
    report = compare_documents((expected, output, f"```json\n{json.dumps(output)}\n```"))
    assert mistakes_of_b(report) == mistakes
    assert report.a.score == report.b.score == (not mistakes)


def test_json_is_found_in_fences_and_prose_and_a_broken_output_lacks_every_field():
    expected, given = {"a": 1, "b": 2}, '{"a": 1, "b": 3}'
    outputs = [f"```json\n{given}\n```", f"Here it is: {given}. Done.", given[:-3], ""]
    fields = {
        field.name: field
        for field in compare_documents(*((expected, expected, own) for own in outputs)).fields
    }
    assert (fields["a"].b, fields["a"].outcomes_b.missing) == (0.5, 0.5)
    assert (fields["b"].b, fields["b"].outcomes_b.wrong) == (0, 0.5)


def test_a_field_counts_only_the_items_that_have_it():
    report = compare_documents(({"a": 1}, {"a": 1}, {"a": 1}), ({"b": 1}, {"b": 1}, {"b": 2}))
    assert [(own.name, own.items, own.b) for own in report.fields] == [("b", 1, 0), ("a", 1, 1)]


def test_a_field_that_falls_fails_the_gate_under_a_flat_total(documents):
    report = shiftmap.compare(documents, gate=True)
    assert report.verdict != "worse"
    assert [own.name for own in report.gate.checks if own.status == "failed"] == ["field field_0"]
    assert report.summary.startswith("Worse in field field_0")
    assert report.fields[-1].verdict == "better"
    assert shiftmap.compare(documents, field="field_2").fields == []


def test_a_regression_shows_the_key_that_differs(tmp_path):
    long = {"text": "word " * 1000, "lines": [{"n": 1}, {"n": 2}]}
    report = compare_documents((long, long, long | {"lines": [{"n": 1}, {"n": 7}]}))
    (difference,) = report.to_dict()["regressions"][0]["differences"]
    assert difference == {"place": "lines[1].n", "expected": "2", "a": "2", "b": "7"}
    report.save(tmp_path / "report.md")
    assert "| 2 | 2 | 7 |" in (tmp_path / "report.md").read_text()
    assert report.to_frame()["note"].to_list() == ["B: lines[1].n is 7 (expected 2)"]


def test_only_the_commonest_fields_are_tested():
    rows = [({"id": 1, f"key{n}": n},) * 3 for n in range(205)]
    report = compare_documents(*rows)
    assert len(report.fields) == 200
    assert "id" in [field.name for field in report.fields]
    assert "too_many_fields" in [notice.code for notice in report.warnings]


def test_a_very_deep_document_has_no_fields():
    deep = '{"a": ' * 400 + "1" + "}" * 400
    assert compare_documents((deep, deep, '{"a": 1}')).fields == []


@pytest.mark.heavy
def test_class_figures_equal_scikit_learn(labels):
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    strays = pl.when(pl.int_range(pl.len()) % 50 == 0).then(pl.lit("No idea."))
    table = labels.with_columns(output_b=strays.otherwise("output_b"))
    classes = shiftmap.compare(table).classes
    names = [label.name for label in classes.labels]
    for side in "ab":
        pair = table["expected"].to_list(), table[f"output_{side}"].to_list()
        figures = precision_recall_fscore_support(*pair, labels=names, zero_division=0)
        ours = [
            [getattr(label, name) for label in classes.labels]
            for name in (f"precision_{side}", side, f"f1_{side}", "items")
        ]
        assert np.allclose(ours, figures)
        assert getattr(classes.macro_f1, side) == pytest.approx(figures[2].mean())
        answers = [*names, "No idea."]
        matrix = confusion_matrix(*pair, labels=answers)
        for cell in classes.confusions:
            place = names.index(cell.expected), answers.index(cell.answer or "No idea.")
            assert getattr(cell, side) == matrix[place]
    assert classes.confusions[0].expected == "topic_bgx"


@pytest.mark.heavy
def test_the_test_of_macro_f1_agrees_with_scipy():
    from scipy.stats import permutation_test

    chances = confusion_chances(4), confusion_chances(4, lost=2, recall=0.6)
    table = classifiers(np.random.default_rng(1), 200, *chances)
    truth, a, b = np.unique(table.to_numpy(), return_inverse=True)[1].reshape(-1, 3).T

    def macro_f1(answers):
        right = np.bincount(truth, answers == truth, 4)
        return np.mean(2 * right / (np.bincount(truth) + np.bincount(answers, minlength=4)))

    exact = permutation_test(
        (a, b), lambda a, b: macro_f1(b) - macro_f1(a), permutation_type="samples", rng=0
    )
    ours = shiftmap.compare(table).classes.macro_f1
    assert 0.01 < exact.pvalue < 0.9
    assert ours.p_value == pytest.approx(exact.pvalue, abs=0.04)


def test_a_rare_class_that_collapses_is_named_once_macro_f1_falls():
    common = [(name,) * 3 for name in ("billing", "refund", "shipping") for _ in range(300)]
    common += [("billing", "refund", "billing")] * 12 + [("refund", "refund", "billing")] * 3
    rare = [(name, name, "billing") for name in ("legal", "fraud") for _ in range(6)]
    report = compare_documents(*common, *rare, gate=True)
    assert report.verdict == "no_worse"
    failed = {check.name for check in report.gate.checks if check.status == "failed"}
    assert failed == {"class legal", "class fraud", "macro-F1"}


@pytest.mark.parametrize("values", [("A", "B", "C"), ("1", "2", "3")])
def test_choice_letters_and_numbers_are_not_classes(values):
    assert compare_documents(*[(value,) * 3 for value in values] * 20).classes is None


@pytest.mark.heavy
def test_too_many_classes_are_left_out_with_a_warning():
    """Each category has a closed set of its own, and together they pass the limit."""
    rows = [
        {"category": topic} | dict.fromkeys(("expected", "output_a", "output_b"), f"{topic} {name}")
        for topic in ("billing", "legal", "sales")
        for name in name_classes(350).to_list() * 4
    ]
    report = shiftmap.compare(rows)
    assert report.classes is None
    assert "too_many_classes" in [notice.code for notice in report.warnings]


def test_row_order_changes_nothing(labels):
    table = labels.with_row_index("id")
    assert shiftmap.compare(table.reverse()).classes == shiftmap.compare(table).classes


@pytest.mark.parametrize("name", ["documents", "labels"])
def test_repeats_add_no_items_and_failed_calls_are_left_out(name, request):
    table = request.getfixturevalue(name).with_row_index("id")
    once = table.with_columns(error_b=pl.lit(None, pl.String))
    failed = once.head(5).with_columns(output_b=pl.lit(None, pl.String), error_b=pl.lit("timeout"))
    plain, repeated = shiftmap.compare(table), shiftmap.compare(pl.concat([once, once, failed]))
    assert len(plain.name_parts()) > 5
    for title, part in plain.name_parts().items():
        other = repeated.name_parts()[title]
        assert (other.items, other.a, other.b) == pytest.approx((part.items, part.a, part.b))
        assert other.p_value == pytest.approx(part.p_value)


def test_macro_f1_counts_clusters_and_not_their_items():
    """Three of twelve documents fall and one rises, which chance could well do."""
    rows = [
        {
            "id": f"{doc}-{place}",
            "doc_id": f"doc{doc}",
            "expected": label,
            "output_a": "spam" if doc == 0 else label,
            "output_b": "spam" if doc in (1, 2, 3) else label,
        }
        for doc in range(12)
        for place, label in enumerate(("spam", "invoice", "greeting") * 10)
    ]
    assert shiftmap.compare(rows).classes.macro_f1.p_value > 0.2
    assert shiftmap.compare(rows, cluster="none").classes.macro_f1.verdict == "worse"


def test_requirements_reach_fields_classes_and_macro_f1(documents, labels):
    def statuses(table, *require):
        return [check.status for check in shiftmap.compare(table, require=require).gate.checks]

    required = ["field_0:accuracy>=0.9", "field=field_1:accuracy>=0.9", "macro_f1>=0.5"]
    assert statuses(documents, *required) == ["failed", "passed", "unusable"]
    required = ["topic_bgx:recall>=0.5", "class=topic_bbx:f1>=0.5", "macro_f1>=0.5", "macroF1>0.9"]
    assert statuses(labels, *required) == ["failed", "passed", "passed", "failed"]


def test_unusable_data_gives_no_part_a_verdict(labels):
    lost = pl.when(pl.int_range(pl.len()) > 300).then(pl.lit("timeout"))
    report = shiftmap.compare(labels.with_columns(error_a=lost, error_b=lost), gate=True)
    assert report.gate.exit_status == 3
    assert {part.verdict for part in report.name_parts().values()} == {"inconclusive"}


@pytest.mark.heavy
def test_unchanged_models_seldom_fail_and_intervals_cover():
    before, after = confusion_chances(50), confusion_chances(50, lost=20)
    truth, failures, covered = true_macro_f1(after) - true_macro_f1(before), 0, 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        for table in (extractors(rng, 200, 30), classifiers(rng, 1000, before, before)):
            failures += shiftmap.compare(table, gate=True).gate.exit_status == 1
        macro_f1 = shiftmap.compare(classifiers(rng, 1000, before, after)).classes.macro_f1
        covered += macro_f1.interval[0] <= truth <= macro_f1.interval[1]
    assert failures <= 4
    assert covered >= 38


@pytest.mark.parametrize("name", ["documents", "labels"])
def test_dataset_runs_and_stored_runs_give_what_a_file_does(name, request):
    table = request.getfixturevalue(name).head(60).with_row_index("input").cast(pl.String)

    def old(text):
        return table["output_a"][int(text)]

    def new(text):
        return table["output_b"][int(text)]

    report = shiftmap.run(table.select("input", "expected"), [old, new], progress=False)
    stored = shiftmap.compare(*(str(run.id) for run in report.runs))
    parts = shiftmap.compare(table).name_parts()
    assert len(parts) > 5
    assert report.comparison.name_parts() == stored.name_parts() == parts


def test_a_run_that_stops_early_names_the_class_and_does_not_test_macro_f1():
    names = ["billing", "refund", "legal"]
    rows = [{"input": f"{names[n % 3]} {n}", "expected": names[n % 3]} for n in range(600)]

    def old(text):
        return text.split()[0]

    def new(text):
        return old(text).replace("legal", "billing")

    comparison = shiftmap.run(rows, [old, new], stop_early=True, progress=False).comparison
    assert comparison.stopping.stopped
    assert (comparison.classes.labels[0].name, comparison.classes.labels[0].b) == ("legal", 0)
    assert comparison.classes.macro_f1.p_value is None


def test_a_tables_own_passes_do_not_hide_a_class_that_collapsed(labels):
    passes = {f"correct_{side}": pl.col(f"output_{side}") == pl.col("expected") for side in "ab"}
    own, plain = shiftmap.compare(labels.with_columns(**passes)), shiftmap.compare(labels)
    assert own.metric == "correct"
    assert own.classes == plain.classes
    assert "worse" in {each.verdict for each in own.classes.labels}


def test_passes_that_are_about_something_else_give_no_classes(labels):
    rng = np.random.default_rng(0)
    passes = {f"passed_{side}": rng.random(labels.height) < 0.8 for side in "ab"}
    assert not shiftmap.compare(labels.with_columns(**passes), scorer="passed").classes


def test_dicts_that_pandas_saved_have_the_fields_of_their_json(documents):
    printed = pl.DataFrame(
        {cells.name: [str(json.loads(cell)) for cell in cells] for cells in documents}
    )
    assert shiftmap.compare(printed).fields == shiftmap.compare(documents).fields
