"""A file as people really save or type it reads as the clean one does, or its fault is named."""

import csv
import datetime
import gzip
import io
import json
import lzma
import sys
import unicodedata

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap import Error, Policy
from shiftmap.core.text import decode
from shiftmap.readers.runs import read_runs
from tests.readers.saving import (
    FORMATS,
    codes,
    column,
    delimited,
    grid,
    jsonl,
    read,
    refusal,
    values,
    workbook,
)

HEADER = ["id", "category", "input", "expected", "output_a", "output_b"]
ROWS = [
    dict(zip(HEADER, row, strict=True))
    for row in [
        ("007", "geo", "Largest city, Brazil?", "São Paulo", "São Paulo", "Rio; I think"),
        ("1e5", "geo", 'The "Eternal City"?', "Rome", "It is Rome.\nSurely.", ""),
        ("q3", "code", "Python’s null?", "None", "None", "NA"),
        ("q4", "geo", "Cost in €?", "12.5", "12", "12.5"),
    ]
]
CSV = delimited(ROWS, lineterminator="\n")
FRAME = pd.DataFrame(ROWS)

SAVED = {name: write(ROWS) for name, write in FORMATS.items()} | {
    "byte-order mark": CSV.encode("utf-8-sig"),
    "windows-1252": CSV.encode("cp1252"),
    "big-endian utf-16": ("\ufeff" + CSV).encode("utf-16-be"),
    "semicolons": delimited(ROWS, delimiter=";"),
    "bars": delimited(ROWS, delimiter="|"),
    "sep line": "sep=;\n" + delimited(ROWS, delimiter=";"),
    "old mac line ends": delimited(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title": 'Results, "week 3"\nModel,gpt\n\n' + CSV,
    "padded title": "Results,,,,,\n,,,,,\n" + CSV,
    "blank rows": CSV.replace("\nq3", "\n\n,,,,,\n   \nq3") + "\n\n",
    "no last line end": CSV.rstrip(),
    "header in words": CSV.replace(
        ",".join(HEADER), "ID, Category ,Question,GOLD,Output A,outputB"
    ),
    "repeated header": CSV.replace("\nq3", f"\n{','.join(HEADER)}\nq3"),
    "spaces after commas": delimited(ROWS, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "trailing separators": delimited(ROWS, lineterminator=",\n"),
    "code fence": f"```csv\n{CSV}```\n",
    "one label respelt": CSV.replace("q4,geo", "q4, Geo."),
    "pandas index": FRAME.to_csv(),
    "pandas index twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "pandas frame": FRAME.replace("", None),
    "pandas frame indexed by id": FRAME.set_index("id"),
    "pandas json": FRAME.to_json(),
    "pandas split json": FRAME.to_json(orient="split"),
    "json keyed by id": FRAME.set_index("id").to_json(orient="index"),
    "json of columns": json.dumps(FRAME.to_dict("list")),
    "wrapped json": json.dumps({"name": "run", "results": ROWS}),
    "jsonl with a mark and crlf": jsonl(ROWS).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "jsonl in utf-16": jsonl(ROWS).encode("utf-16"),
    "jsonl in windows-1252": jsonl(ROWS).encode("cp1252"),
    "jsonl with null": jsonl(ROWS).replace('""}', "null}"),
    "jsonl with NaN": jsonl(ROWS).replace('""}', "NaN}"),
    "jsonl with numbers": jsonl(ROWS).replace('"12.5"', "12.50").replace('"12"', "12.0"),
    "gzip": gzip.compress(CSV.encode()),
    "xz": lzma.compress(jsonl(ROWS).encode()),
    "offset sheet": workbook([["Results"], [], *grid(ROWS)], corner=(2, 1)),
    "later sheet": workbook([["Notes"], ["Run on Monday"]], grid(ROWS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_it_reads_as_the_clean_file_does(name):
    a, b = read(SAVED[name])
    for run, side in ((a, "output_a"), (b, "output_b")):
        found = run.trials.select("item", "tag:category", "input", "expected", "output").rows()
        assert found == [(*(row[key] for key in HEADER[:4]), row[side]) for row in ROWS]
        assert (run.tags, run.trials["error"].count(), codes(run)) == (["category"], 0, [])


@pytest.mark.parametrize("name", FORMATS)
@given(st.lists(st.tuples(st.text(), st.text(',;\t|"\r\n \\\u2028\x85a')), min_size=1, max_size=5))
def test_any_text_survives_every_format(name, pairs):
    if name == "xlsx":  # which cannot hold these two
        pairs = [[t.replace("\ufffe", "").replace("\uffff", "") for t in pair] for pair in pairs]
    rows = [{"id": f"q{n}", "output_a": a, "output_b": b} for n, (a, b) in enumerate(pairs)]
    a, b = read(FORMATS[name](rows))
    assert column(a, "output") == [row["output_a"] for row in rows]
    assert column(b, "output") == [row["output_b"] for row in rows]


@given(st.text("abÃÂ©é€“ ,\n\x1b", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_windows_1252(text, encoding):
    assert decode(text.encode(encoding), "file") == text


@pytest.mark.parametrize("name", ["csv", "utf-16", "json", "jsonl", "parquet", "xlsx"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name, data):
    whole = SAVED[name]
    start = data.draw(st.integers(0, len(whole)))
    end = data.draw(st.integers(start, len(whole)))
    try:
        runs = read(whole[:start] + data.draw(st.binary(max_size=3)) + whole[end:])
    except Error as error:
        assert error.message
    else:
        assert all(run.trials["item"].count() == run.trials.height for run in runs)


@pytest.mark.parametrize("name", ["csv", "utf-16", "jsonl"])
def test_a_cell_of_200_000_characters(name):
    rows = [{"id": "1", "output": 'a "long",\n' * 20_000}, {"id": "2", "output": "b"}]
    assert column(read(FORMATS[name](rows))[0], "output") == [row["output"] for row in rows]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("id,output_a,output_b\n1,a,b\n2,a\n3,a,b\n", "line 3: this row has 2 of the header's 3"),
        ('id,output_a,output_b\n1,"a,\n,a",\n2,a', "line 4: the last row has 2 of"),
        ("id,output_a,output_b\n1,a,b\n\n2,1,024,b\n", "line 4: this row has 4 cells"),
        ('Title\nid,output_a,output_b\n1,a,"cut', "line 3: a quoted cell in this row is never"),
        ('id,output_a,output_b\n1,"a" b,c\n', "line 2: a quoted cell in this row has text after"),
        ("id,output,output\n1,a,b\n", "'output' more than once, in columns 2, 3"),
        ("id,output\n1,a\n\n,b\n", "row 4: the 'id' cell is blank"),
        ('{"id": 1, "output": "a"}\n\n{"id": 2, "out', "line 3: the JSON is cut off"),
        ('[\n{"id": 1, "output": "a"},\n]', "line 3: this is not valid JSON: trailing comma"),
        ('// note\n[{"id": 1}]', "line 1: this is not valid JSON"),
        ('{"id": 1, "output": "a"}\n[1]\n', "record 2: this record is not an object"),
        ("[" * 100_000, "nested too deeply"),
        ("id,output\n", "no rows"),
        ("", "no rows"),
        (CSV.encode("utf-16-le"), "UTF-16"),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], "damaged or cut off"),
        (b"\xd0\xcf\x11\xe0rest", "old-style or password-protected"),
        (workbook(grid(ROWS), grid(ROWS)), "more than one sheet"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_is_named_with_its_place(text, named):
    assert named in refusal(text)


def test_a_stray_quote_in_a_typed_cell_is_text():
    a, _ = read('id,output_a,output_b\n1,5" nails,b\n2,6" nails,b\n')
    assert column(a, "output") == ['5" nails', '6" nails']


def test_json_values_of_every_kind_and_keys_that_come_late():
    rows = [{"id": number, "output": "a"} for number in range(2_000)]
    rows += [{"id": "x", "output": {"é": [1, None]}, "expected": ["a", "b"], "error": None}]
    rows += [{"id": "y", "output": True, "expected": 3, "metadata": {"category": "late"}}]
    [run] = read(jsonl(rows) + '{"id": "z", "output": "NaN \\ud83d", "latency": NaN}')
    assert column(run, "output")[-3:] == ['{"é": [1, null]}', "true", "NaN \ufffd"]
    assert column(run, "expected")[-4:] == [None, '["a", "b"]', "3", None]
    assert column(run, "tag:category")[-2] == "late"
    assert run.trials["error"].count() == 0


def test_a_late_key_is_seen_among_otherwise_equal_lines():
    rows = [{"id": number, "output": "a"} for number in range(2_000)]
    [run] = read(jsonl([*rows, {"id": "x", "output": "", "error": "timeout"}]))
    assert column(run, "error")[-1] == "timeout"


def test_ids_match_across_types_and_accents():
    sources = [
        "id,output\n1.0,a\n2.0,a\n",
        "id,output\n 1 ,a\n2,a\n",
        jsonl([{"id": 1, "output": "a"}, {"id": 2.0, "output": "a"}]),
        pl.DataFrame({"id": [1.0, 2.0], "output": "a"}),
        workbook([["id", "output"], [1, "a"], [2, "a"]]),
    ]
    assert [column(run, "item") for run in read(*sources)] == [["1", "2"]] * 5
    [run] = read(unicodedata.normalize("NFD", "id,output\ncafé,a\n"))
    assert column(run, "item") == ["café"]


def test_decimal_commas():
    a, b = read("id;expected;output_a;output_b;score_a;score_b\n1;12,5;12,5;It is 12.5;0,125;1,500")
    assert (column(a, "expected"), column(a, "output")) == (["12.5"], ["12.5"])
    assert (values(a), values(b)) == ([0.125], [1.5])
    [typed] = read("id;expected;output\n1;1,2;The pair is 1,2\n")
    assert column(typed, "expected") == ["1,2"]
    assert "cannot read '1,500'" in refusal('id,score\n1,"1,500"\n')


def test_a_workbook_gives_what_its_cells_show():
    cells = [1e-12, 0.1 + 0.2, 3.14159265358979, 42, True, datetime.date(2024, 1, 2), "007"]
    [run] = read(workbook([["id", "output"], *enumerate(cells)]))
    shown = ["1e-12", "0.3", "3.14159265358979", "42", "true", "2024-01-02", "007"]
    assert column(run, "output") == shown


def test_a_row_of_totals_is_not_an_item():
    a, _ = read("id,score_a,score_b\nq1,1,0\nq2,1,1\nTotal,2,1\nMean,100%,50%\n")
    assert (values(a), codes(a)) == ([1, 1], ["summary_row"] * 2)
    [run] = read("id,expected,output\nmax,3,3\nsum,4,4\n")
    assert column(run, "item") == ["max", "sum"]
    [run] = read("id,input,expected,output\nq1,1+2,3,3\nq2,2+2,4,5\nTotal,,7,8\n")
    assert column(run, "item") == ["q1", "q2"]


def test_paths_standard_input_and_bytes(tmp_path, monkeypatch):
    path = tmp_path / "v1.2 [final]*.csv.gz"
    path.write_bytes(gzip.compress(b"id,output\n1,a\n"))
    assert read(path)[0].label == "v1.2 [final]*"
    for name, text in (("[a]*.csv", CSV), ("[a]*.jsonl", jsonl(ROWS))):
        (tmp_path / name).write_text(text, encoding="utf-8")
        assert len(read(tmp_path / name)) == 2
    assert "no rows" in refusal(bytes(path))
    assert "no such file" in refusal(tmp_path / "absent.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED["xlsx"])))
    assert len(read_runs("-", Policy())) == 2
