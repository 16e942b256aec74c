"""Which version is the baseline, and what an id means."""

import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiftmap
from shiftmap import Policy
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_all
from shiftmap.readers.tables.datasets import read_dataset
from shiftmap.server.uploads import Upload, UploadedSources

ITEMS = 40
GOOD = [int(item % 10 > 0) for item in range(ITEMS)]
BAD = [int(item % 10 > 5) for item in range(ITEMS)]

BASELINE_AND_CANDIDATE = [
    ("main", "pr-12"),
    ("master", "feature/shorter-prompt"),
    ("main", "fix-the-parser"),
    ("prod", "candidate"),
    ("Control", "Treatment"),
    ("current", "new"),
    ("baseline", "current"),
    ("previous", "current"),
    ("before", "after"),
    ("gpt-4o (prod)", "claude"),
    ("llama", "llama-finetuned"),
    ("old_experiment", "new_experiment"),
    ("oldPrompt", "newPrompt"),
    ("main@9f8e7d6", "pr-3@1a2b3c4"),
    ("A", "B"),
    ("v9", "v10"),
    ("v1.9.3", "v1.10.0"),
    ("v9-long", "v10-short"),
    ("prompt_9", "prompt_10"),
    ("gpt-4", "gpt-4.1"),
    ("gpt-4o", "gpt-5"),
    ("gpt35", "gpt4"),
    ("gpt-35-turbo", "gpt-4-turbo"),
    ("gpt4o", "gpt41"),
    ("Qwen25", "Qwen3"),
    ("run9", "run12"),
    ("llama-step0500", "llama-step2000"),
    ("1.9.0", "2.0.0-rc1"),
    ("v2.0.0-rc1", "v2.0.0"),
    ("claude-3-5-sonnet", "claude-3-7-sonnet"),
    ("2024-12-30", "2025-01-02"),
    ("run-20241230", "run-20250102"),
    ("2025-01-02T09:30:00Z", "2025-01-02T10:05:00Z"),
    ("2025-01-02 11:30 AM", "2025-01-02 1:05 PM"),
    ("30/12/2024", "02/01/2025"),
    ("Dec 30, 2024", "Jan 2, 2025"),
    ("verbose_2024-12-30", "terse_2025-01-02"),
]


def long_table(scores_by_version):
    return [
        {"id": item, "version": version, "score": score}
        for version, scores in scores_by_version.items()
        for item, score in enumerate(scores)
    ]


def one_version(scores):
    return pl.DataFrame({"id": range(len(scores)), "score": scores})


def codes(report):
    return [warning.code for warning in report.warnings]


@pytest.mark.parametrize(("baseline", "candidate"), BASELINE_AND_CANDIDATE)
def test_names_show_the_baseline_wherever_its_rows_stand(baseline, candidate):
    for table in ({candidate: BAD, baseline: GOOD}, {baseline: GOOD, candidate: BAD}):
        report = shiftmap.compare(long_table(table))
        assert (report.verdict, report.a.label, codes(report)) == ("worse", baseline, [])
        assert "comes first" not in report.baseline_reason


@pytest.mark.parametrize(
    "names",
    [
        ("llama-3-70b", "llama-3-8b"),
        ("fp16", "fp8"),
        ("temp0.7", "temp0.2"),
        ("5-shot", "0-shot"),
        ("t5-small", "t5-base"),
        ("claude-3-5-sonnet-latest", "claude-sonnet-4"),
        ("gpt-4o-2024-08-06", "gpt-4o-mini-2024-07-18"),
        ("9f8e7d6", "1f2e3d4"),
        ("gpt-4-1106-preview", "gpt-4-0125-preview"),
        ("gpt-3.5-turbo-0613", "gpt-3.5-turbo-0125"),
    ],
)
def test_sizes_and_settings_are_no_evidence(names):
    for first, second in (names, names[::-1]):
        report = shiftmap.compare(long_table({first: GOOD, second: BAD}))
        assert (report.a.label, codes(report)) == (first, [])
        assert "comes first" in report.baseline_reason


@pytest.mark.parametrize(
    "names",
    [
        ("prod-v10", "candidate-v9"),
        ("old 2025-01-02", "new 2024-12-30"),
        ("v9 2025-01-02", "v10 2024-12-30"),
        ("01/02/2025", "02/01/2025"),
        ("new-baseline", "terse"),
    ],
)
def test_conflicting_evidence_stops_until_the_baseline_is_named(names):
    table = long_table({names[0]: GOOD, names[1]: BAD})
    with pytest.raises(shiftmap.Error, match=r"(?s)cannot tell which .*, but .*`a`"):
        shiftmap.compare(table)
    assert shiftmap.compare(table, a=names[0]).verdict == "worse"
    assert shiftmap.compare(table, b=names[1]).verdict == "worse"


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=4, unique=True)
)
def test_the_lowest_version_number_is_the_baseline(numbers):
    runs = shiftmap.read(long_table({f"v{major}.{minor}": [1] for major, minor in numbers}))
    assert runs[0].label == "v{}.{}".format(*min(numbers))


def test_a_timestamp_column_orders_versions_whose_names_do_not():
    times = {"terse": "2025-03-02T10:00", "verbose": "2025-03-01T10:00"}
    rows = long_table({"terse": BAD, "verbose": GOOD})
    report = shiftmap.compare([row | {"timestamp": times[row["version"]]} for row in rows])
    assert (report.verdict, report.baseline_reason) == ("worse", "its 'timestamp' is the earliest")


def test_a_stray_version_is_never_the_baseline():
    assert shiftmap.compare(long_table({"smoke": [1], "old": GOOD, "new": BAD})).verdict == "worse"
    with pytest.raises(shiftmap.Error, match="'smoke' would be the baseline"):
        shiftmap.compare(long_table({"smoke": [1], "verbose": GOOD, "terse": BAD}))


@pytest.mark.parametrize("format", ["text", "json", "markdown", "junit", "html"])
@pytest.mark.parametrize("more", [{}, {"v11": GOOD}])
def test_every_format_gives_the_evidence(format, more):
    report = shiftmap.compare(long_table({"v10": BAD, "v9": GOOD, **more}))
    assert "has a lower version number" in report.render(format)


@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [
        ("output_v9", "output_v10"),
        ("output_v2", "output_v3"),
        ("Old model", "New model"),
        ("prod response", "pr-12 response"),
        ("answer_control", "answer_treatment"),
        ("output_baseline", "output_current"),
        ("output_2024-12-30", "output_2025-01-02"),
        ("main", "feature"),
        ("score_v9", "score_v10"),
        ("control_correct", "treatment_correct"),
    ],
)
@pytest.mark.parametrize("in_memory_bytes", [0, 1 << 20])
def test_paired_columns_are_ordered_by_name(baseline, candidate, in_memory_bytes, tmp_path):
    columns = {"id": range(ITEMS), "expected": [1] * ITEMS, candidate: BAD, baseline: GOOD}
    pl.DataFrame(columns).write_csv(path := tmp_path / "paired.csv")
    report = shiftmap.compare(
        read_all([path], Policy(), limits=Limits(in_memory_bytes=in_memory_bytes))
    )
    assert (report.a.score, report.b.score) == (0.9, 0.4)
    assert baseline in report.baseline_reason


@pytest.mark.parametrize(
    "names", [("score_v1", "score_v2", "score_v3"), ("score_old_v2", "score_new_v1")]
)
def test_paired_columns_in_doubt_are_asked_for(names):
    frame = pl.DataFrame({names[0]: GOOD, **dict.fromkeys(names[1:], BAD)})
    with pytest.raises(shiftmap.Error, match='"score_a": "NAME", "score_b": "NAME"'):
        shiftmap.compare(frame)
    columns = {"score_a": names[0], "score_b": names[-1]}
    assert shiftmap.compare(frame, columns=columns).verdict == "worse"


def test_columns_named_only_for_their_versions_may_hold_scores():
    assert shiftmap.compare(pl.DataFrame({"New model": BAD, "Old model": GOOD})).delta == -0.5


def test_a_suggested_pair_of_columns_has_the_baseline_first():
    with pytest.raises(shiftmap.Error, match='"output_a": "output_2", "output_b": "output_3"'):
        shiftmap.compare([{"expected": 1, "output_3": 1, "output_2": 1}])


def test_files_keep_the_order_given_and_uploads_together_are_ordered(tmp_path):
    main, branch = tmp_path / "main.csv", tmp_path / "pr-12.csv"
    one_version(GOOD).write_csv(main)
    one_version(BAD).write_csv(branch)
    assert codes(shiftmap.compare(main, branch)) == []
    reverse = shiftmap.compare(branch, main)
    assert (reverse.verdict, codes(reverse)) == ("better", ["baseline_looks_newer"])
    uploads = [Upload(path.name, path.read_bytes()) for path in (branch, main)]
    together = UploadedSources([uploads], Policy(), max_bytes=1 << 20).compare()
    apart = UploadedSources([uploads[:1], uploads[1:]], Policy(), max_bytes=1 << 20).compare()
    assert (together.verdict, apart.verdict) == ("worse", "better")


def test_one_source_on_both_sides_is_unusable(tmp_path):
    frame, path = one_version(GOOD * 10), tmp_path / "results.csv"
    frame.write_csv(path)
    frame.write_csv(copy := tmp_path / "again.csv")
    (link := tmp_path / "link.csv").symlink_to(path)
    [run] = shiftmap.read(path)
    roundabout = f"{tmp_path}/../{tmp_path.name}/results.csv"
    for pair in (
        (path, path),
        (path, link),
        (path, roundabout),
        (frame, frame),
        (run, run),
        (run, path),
    ):
        report = shiftmap.compare(*pair, gate=True)
        assert (report.unusable.code, report.gate.exit_status) == ("same_source", 3)
    sides = [[Upload("results.csv", path.read_bytes())] for _ in "AB"]
    assert (
        UploadedSources(sides, Policy(), max_bytes=1 << 20).compare().unusable.code == "same_source"
    )
    for pair in ((path, copy), (frame, frame.clone())):
        assert shiftmap.compare(*pair, gate=True).gate.exit_status == 0


def test_one_file_may_give_each_side_something_else(tmp_path):
    pl.DataFrame({"id": range(ITEMS), "x": GOOD, "y": GOOD}).write_csv(path := tmp_path / "r.csv")
    assert shiftmap.compare(path, path, columns={"score_a": "x", "score_b": "y"}).unusable is None


def restarting(column, safety_scores, *, inputs=False):
    return [
        {"id": item, column: part, "score": score}
        | ({"input": f"{part} {item}?"} if inputs else {})
        for part, scores in (("math", GOOD), ("code", GOOD), ("safety", safety_scores))
        for item, score in enumerate(scores)
    ]


@pytest.mark.parametrize("column", ["category", "subject", "suite"])
@pytest.mark.parametrize("inputs", [False, True])
def test_ids_that_restart_in_each_category_are_different_items(column, inputs):
    old, new = (restarting(column, scores, inputs=inputs) for scores in (GOOD, BAD))
    long = [row | {"version": name} for name, rows in (("old", old), ("new", new)) for row in rows]
    for report in (shiftmap.compare(old, new[::-1]), shiftmap.compare(long)):
        worse = [part.value for part in report.slices if part.verdict == "worse"]
        assert (report.items, worse) == (3 * ITEMS, ["safety"])


def test_one_category_pairs_with_a_file_whose_ids_restart():
    report = shiftmap.compare(restarting("category", GOOD), restarting("category", BAD)[-ITEMS:])
    assert (report.items, report.delta) == (ITEMS, -0.5)


def test_repeats_stay_repeats():
    rows = [
        {"id": item, "run": run, "category": "xy"[item == run], "temperature": run, "score": 1}
        for item in range(ITEMS)
        for run in range(2)
    ]
    assert shiftmap.read(rows)[0].trials["item"].n_unique() == ITEMS


def test_a_dataset_whose_ids_restart_asks_every_question():
    dataset = read_dataset(restarting("category", GOOD, inputs=True), Policy())
    assert (dataset.height, dataset["item"][-1]) == (3 * ITEMS, f"safety/{ITEMS - 1}")


def asked(order, prompt="{}", *, inputs=True):
    return [
        {"id": position, "category": "xy"[item % 2], "score": BAD[item]}
        | ({"input": prompt.format(f"Is {item} prime?")} if inputs else {})
        for position, item in enumerate(order)
    ]


SHUFFLED = random.Random(0).sample(range(ITEMS), ITEMS)


@pytest.mark.parametrize("order", [SHUFFLED, range(1, ITEMS), [1, 0, *range(2, ITEMS)]])
@pytest.mark.parametrize("prompt", ["{}", "Think first. {} Be brief."])
@pytest.mark.parametrize("in_memory_bytes", [0, 1 << 20])
def test_renumbered_items_are_matched_by_input(order, prompt, in_memory_bytes, tmp_path):
    old, new = pl.DataFrame(asked(range(ITEMS))), pl.DataFrame(asked(order, prompt))
    long = pl.concat([old.with_columns(model=pl.lit("x")), new.with_columns(model=pl.lit("y"))])
    for frames in ((old, new), (long,)):
        paths = [tmp_path / f"{position}.csv" for position in range(len(frames))]
        for frame, path in zip(frames, paths, strict=True):
            frame.write_csv(path)
        report = shiftmap.compare(
            read_all(paths, Policy(), limits=Limits(in_memory_bytes=in_memory_bytes))
        )
        assert (report.counts.unchanged, report.items) == (len(order), len(order))
        assert "matched_by_input" in codes(report)


def test_a_new_prompt_still_pairs_by_id():
    old = asked(range(ITEMS))
    reworded = [row | {"input": f"Tell me of {row['id'] * 'I'}"} for row in old]
    for new in (asked(range(ITEMS), "Think first. {}"), reworded, [*reworded[:5], *old[5:]]):
        report = shiftmap.compare(old, new)
        assert (report.counts.unchanged, codes(report)) == (ITEMS, [])


def test_a_new_prompt_on_some_of_the_items_pairs_by_id():
    report = shiftmap.compare(asked(range(ITEMS)), asked(range(ITEMS), "Think first. {}")[10:20])
    assert report.counts.unchanged == 10
    assert "matched_by_input" not in codes(report)


def test_renumbered_items_without_inputs_are_refused():
    with pytest.raises(shiftmap.Error, match="the ids do not name the same items"):
        shiftmap.compare(asked(range(ITEMS), inputs=False), asked(SHUFFLED, inputs=False))


@pytest.mark.parametrize(
    "names",
    [("v1", "current"), ("v2.3.0", "main"), ("dev", "shorter-prompt"), ("gpt-4", "current")],
)
def test_a_word_that_can_stand_on_either_side_never_overrules_the_order(names):
    with pytest.raises(shiftmap.Error, match="cannot tell which version is the baseline"):
        shiftmap.compare(long_table({names[0]: GOOD, names[1]: BAD}))
    assert shiftmap.compare(long_table({names[1]: GOOD, names[0]: BAD})).verdict == "worse"


def test_a_branch_about_access_control_is_not_the_control():
    with pytest.raises(shiftmap.Error, match="'main' is a baseline's name too"):
        shiftmap.compare(long_table({"main": GOOD, "fix/access-control": BAD}))
