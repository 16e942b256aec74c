"""`shiftmap label`: what it draws, that its sheet is blind, and that the sheet reads back."""

import csv
import json
import random
import shlex
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.label import app
from shiftmap.readers.labels.merge import read_labels

# The scores of the two versions, and how many items have them.
STRATA = {(1, 1): 100, (1, 0): 50, (0, 1): 25, (0, 0): 3}


def write_results(path="results.csv", names=("llama", "mistral")):
    """Each output says which place its version has, so that tests can check the unblinding."""
    scores = [pair for pair, size in STRATA.items() for _ in range(size)]
    rows = [
        {"id": f"{n:03}", "model": name, "input": f"q{n}", "output": f"{n} by {place}"}
        | {"score": pair[min(place, 1)], "context": f"page {n}", "notes": f"{name} is best"}
        for place, name in enumerate(names)
        for n, pair in enumerate(scores)
    ]
    rows += [{"id": "same", "model": name, "output": "same", "score": 1} for name in names]
    pl.DataFrame(rows).write_csv(path)
    return {f"{n:03}": pair for n, pair in enumerate(scores)}


def label(*words):
    result = CliRunner().invoke(app, [*words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def draw(count, *words, path="sheet.csv", source="results.csv"):
    label(source, "--count", str(count), "-o", path, *words)
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(rows, path="sheet.csv", **dialect):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def pass_the_first_version(rows, words=("fail", "pass")):
    for row in rows:
        for side in [name[-1] for name in row if name.startswith("label_")]:
            row[f"label_{side}"] = words[row[f"output_{side}"].endswith("by 0")]
    return rows


def read_back(*sources, path="sheet.csv", **options):
    return read_labels([path], shiftmap.read(*sources or ["results.csv"], **options))


def sum_labels(labels):
    return dict(labels.frame.group_by("version").agg(pl.col("label").sum()).rows())


@pytest.fixture(autouse=True)
def scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_results()


def test_changed_items_are_drawn_twice_as_densely_and_identical_ones_never(scores):
    drawn = Counter(scores[row["id"]] for row in draw(52))
    assert drawn == {(1, 1): 20, (1, 0): 20, (0, 1): 10, (0, 0): 2}
    assert {row["id"] for row in draw(500)} == set(scores)
    with pytest.raises(shiftmap.Error, match="--count 4 at the least"):
        draw(3)


def test_a_sheet_is_blind(scores):
    rows = draw(178)
    assert list(rows[0]) == [
        *("id", "input", "context", "output_1", "output_2", "label_1", "label_2"),
        *("instructions", "key"),
    ]
    assert 70 < sum(row["output_1"].endswith("by 0") for row in rows) < 108
    assert 40 < sum(scores[row["id"]] == (1, 1) for row in rows[:89]) < 60
    label("results.csv", "-o", "sheet.html")
    for name in ("llama", "mistral"):
        assert name not in Path("sheet.csv").read_text() + Path("sheet.html").read_text()
    # Not a byte depends on which version is the baseline.
    assert draw(178, "--a", "mistral", path="swapped.csv") == rows


def test_a_sheet_reads_back_however_it_was_saved_and_the_versions_are_called():
    rows = draw(30)
    write_results("renamed.csv", names=("x", "y"))
    for seed in range(4):
        chance = random.Random(seed)
        words = chance.choice([("FALSE", "TRUE"), ("0", "1"), ("F", "p ")])
        done = pass_the_first_version([dict(row) for row in rows[:20]], words)
        kept = [row | {"id": int(row["id"]), "remark": "a;b"} for row in done + rows[20:25]]
        chance.shuffle(kept)
        save(kept, delimiter=chance.choice(",;\t"))
        labels = read_back("renamed.csv", a=chance.choice("xy"))
        assert sum_labels(labels) == {"x": 20, "y": 0}
        assert set(labels.frame["item"]) == {row["id"] for row in done}


def test_a_sheet_of_other_outputs_is_refused():
    rows = pass_the_first_version(draw(10))
    save(rows)
    results = Path("results.csv")
    results.write_text(results.read_text().replace(f",{rows[4]['output_1']},", ",another,"))
    with pytest.raises(shiftmap.Error, match=r"row 6: .* other outputs: 1 of its 10 rows"):
        read_back()


def test_a_second_draw_leaves_out_what_is_done_and_names_every_file():
    first = pass_the_first_version(draw(20))
    save(first)
    second = draw(158, "--labels", "sheet.csv", path="more.csv")
    assert len({row["id"] for row in first + second}) == 178
    said = label("results.csv", "--labels", "sheet.csv", "--scorer", "score", "-o", "my page.html")
    assert shlex.split(said.splitlines()[-1]) == [
        *("shiftmap", "compare", "results.csv", "--scorer", "score"),
        *("--labels", "sheet.csv", "--labels", "my page-labels.csv"),
    ]


def test_labels_and_other_files_are_never_overwritten():
    rows = draw(10)
    rows[3]["label_2"] = "unsure"
    save(rows)
    label("results.csv", "-o", "sheet.html")
    for path in ("sheet.csv", "results.csv", "sheet.html"):
        before = Path(path).read_bytes()
        with pytest.raises(shiftmap.Error, match="this file exists"):
            label("results.csv", "--count", "20", "-o", path)
        assert Path(path).read_bytes() == before


def test_three_versions_share_a_row():
    write_results(names=("v1", "v2", "v3"))
    save(pass_the_first_version(draw(12)))
    assert sum_labels(read_back()) == {"v1": 12, "v2": 0, "v3": 0}
    assert sum_labels(read_back(a="v3", b="v1")) == {"v1": 12, "v3": 0}


def test_a_third_version_may_have_failed_or_lack_an_item():
    write_results(names=("v1", "v2", "v3"))
    rows = pl.read_csv("results.csv", infer_schema=False)
    ending = pl.when(model="v3").then(pl.col("id").str.tail(1)).otherwise(pl.lit(""))
    rows = rows.filter(ending != "1").with_columns(error=pl.when(ending == "2").then(500))
    rows.write_csv("results.csv")
    save(pass_the_first_version(draw(178)))
    assert Counter(read_back().frame["version"]) == {"v1": 178, "v2": 178, "v3": 142}
    with pytest.raises(shiftmap.Error, match="nothing left to label"):
        draw(5, "--labels", "sheet.csv", path="more.csv")


def test_outputs_that_a_spreadsheet_makes_equal_are_a_tie():
    Path("results.csv").write_text("id,output_a,output_b\n1,2.50,2.5\n2,y,z\n")
    save([row | {"winner": "2"} for row in draw(2)])
    assert read_back().frame.select("item", "label").rows() == [("1", 0.5), ("2", 1)]


def test_further_labels_are_of_the_kind_that_is_there():
    Path("own.csv").write_text("id,version,label\n001,llama,2\n001,mistral,5\n")
    assert "from 1 (worst) to 5" in draw(9, "--labels", "own.csv")[0]["instructions"]


def test_with_nothing_to_score_by_it_asks_for_a_winner_and_keeps_formulas_inert():
    rows = [{"id": n, "input": "=1+1", "old": f"@{n} by 0", "new": "x" * 40_000} for n in range(9)]
    pl.DataFrame(rows).write_csv("results.csv")
    rows = draw(9)
    assert rows[0]["input"] == "'=1+1"
    assert max(len(cell) for cell in rows[0].values()) < 32_767
    for row in rows:
        row["winner"] = "1" if row["output_1"].startswith("'@") else "2"
    rows[0]["winner"] = "Tie"
    save(rows)
    for baseline in "AB":
        labels = read_back(a=baseline)
        assert labels.kind == "winner"
        assert labels.frame.filter(label=1)["version"].to_list() == ["A"] * 8
        assert labels.frame.filter(label=0.5).height == 1


def test_a_filled_sheet_corrects_the_verdict():
    assert shiftmap.compare("results.csv").b.score > 0.6
    save(pass_the_first_version(draw(40)))
    report = shiftmap.compare("results.csv", labels="sheet.csv")
    assert (report.verdict, report.labels.items) == ("worse", 40)
    assert report.b.score < 0.01


@pytest.mark.parametrize("options", [{}, {"scale": "1:5"}])
def test_with_nothing_to_score_by_the_labels_alone_give_the_verdict(options):
    rows = [{"id": n, "output_a": f"{n} by 0", "output_b": "x"} for n in range(100)]
    pl.DataFrame(rows).write_csv("results.csv")
    sheet = draw(30, *(f"--{name}={given}" for name, given in options.items()))
    if not options:
        sheet = [row | {"winner": 1 + (row["output_1"] == "x")} for row in sheet]
    save(pass_the_first_version(sheet, words=(2, 4)))
    report = shiftmap.compare("results.csv", labels="sheet.csv", **options)
    assert (report.verdict, report.labels.items) == ("worse", 30)
    assert (report.a.score, report.b.score) == ((4, 2) if options else (1, 0))


def test_graded_scores_are_asked_for_on_their_scale():
    rows = [
        {"id": n, "output_a": "a", "output_b": "b", "score_a": 1 + n % 5, "score_b": 3}
        for n in range(20)
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    assert "from 1 (worst) to 5 (best)" in draw(10)[0]["instructions"]


def test_a_judge_is_paid_once_and_its_criterion_is_asked():
    rows = [{"id": n, "policy": f"p{n}", "output_a": f"a{n}", "output_b": "b"} for n in range(9)]
    pl.DataFrame(rows).write_csv("results.csv")
    Path("judge.py").write_text("""def judge(text):\n    return '{"score": 1}'\n""")
    judging = {"judge": "python:judge.py:judge", "criterion": "follows {policy}"}
    words = [word for name, given in judging.items() for word in (f"--{name}", given)]
    with pytest.raises(shiftmap.Error, match="no sheet was drawn"):
        draw(5, *words, "--max-calls", "2")
    row = draw(5, *words)[0]
    assert "The criterion: follows the policy." in row["instructions"]
    assert row["policy"] == f"p{row['id']}"
    assert shiftmap.compare("results.csv", **judging).judge.calls == 0


def test_a_judge_of_pairs_is_checked_by_winners():
    rows = [{"id": n, "input": "q", "output_a": f"{n} by 0", "output_b": "x"} for n in range(30)]
    pl.DataFrame(rows).write_csv("results.csv")
    Path("pairs.py").write_text("""def judge(text):\n    return '{"winner": "tie"}'\n""")
    judging = {"judge": "python:pairs.py:judge", "pairwise": True, "cluster": "none"}
    sheet = draw(20, "--judge", judging["judge"], "--pairwise")
    assert sheet[0]["instructions"] == "Which output is better? Write 1, 2 or tie."
    save([row | {"winner": 1 + (row["output_2"] == "x")} for row in sheet])
    report = shiftmap.compare("results.csv", labels="sheet.csv", **judging)
    assert (report.verdict, report.judge.calls) == ("better", 0)


def test_one_repeat_is_shown_at_random_and_named_on_reading():
    rows = [
        {"id": n, "model": name, "repeat": run, "output": f"{n} {name} {run}", "score": run % 2}
        for n in range(60)
        for name in ("old", "new")
        for run in range(3)
    ]
    pl.DataFrame(rows).write_csv("results.csv")
    save([row | {f"label_{n}": row[f"output_{n}"][-1] for n in "12"} for row in draw(60)])
    labels = read_back().frame
    assert labels["repeat"].to_list() == labels["label"].to_list()
    assert min(Counter(labels["repeat"]).values()) > 25


def test_each_output_comes_with_its_own_context_and_not_its_prompt():
    for name in ("old", "new"):
        row = {"id": 1, "input": f"{name} wording", "system": name, "output": name[::-1]}
        Path(f"{name}.jsonl").write_text(json.dumps(row | {"retrieved_docs": name.upper()}))
    (row,) = draw(1, "new.jsonl", source="old.jsonl")
    assert "new" not in str(row)
    assert {row[f"retrieved docs_{n}"]: row[f"output_{n}"] for n in "12"} == {
        "OLD": "dlo",
        "NEW": "wen",
    }


def test_tool_calls_and_earlier_turns_are_shown_without_the_calls_ids():
    def refund(call_id, amount):
        function = {"name": "refund", "arguments": json.dumps({"amount": amount})}
        calls = [{"id": call_id, "type": "function", "function": function}]
        return {"role": "assistant", "content": None, "tool_calls": calls}

    roles = {"Hello": "user", "How can I help?": "assistant", "A refund": "user"}
    turns = [{"role": role, "content": text} for text, role in roles.items()]
    row = {"input": turns, "output_a": refund("call_1", 4), "output_b": refund("toolu", 5)}
    Path("calls.jsonl").write_text("\n".join(json.dumps(row | {"id": n}) for n in (1, 2)))
    (row,) = draw(1, source="calls.jsonl")
    assert row["input"] == "user: Hello\n\nassistant: How can I help?\n\nuser: A refund"
    assert {row["output_1"], row["output_2"]} == {f'→ refund({{"amount":{n}}})' for n in (4, 5)}


def test_a_sheet_drawn_by_scores_is_no_sample_without_them():
    write_results()
    save(pass_the_first_version(draw(40)))
    pl.read_csv("results.csv", infer_schema=False).drop("score").write_csv("unscored.csv")
    with pytest.raises(shiftmap.Error, match="drawn by a scorer's verdicts"):
        shiftmap.compare("unscored.csv", a="llama", labels="sheet.csv")
