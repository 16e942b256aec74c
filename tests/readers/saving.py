"""Writing rows in each format, with the libraries that people use, and looking at what is read."""

import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter

from shiftmap import Error, Policy
from shiftmap.readers.runs import read_all


def delimited(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def workbook(*sheets, corner=(0, 0)):
    file = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(file, options | {"default_date_format": "yyyy-mm-dd"}) as book:
        for grid in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(grid, corner[0]):
                sheet.write_row(number, corner[1], row)
    return file.getvalue()


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def parquet(rows):
    file = io.BytesIO()
    pl.DataFrame(rows).write_parquet(file)
    return file.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


FORMATS = {
    "csv": lambda rows: delimited(rows).encode(),
    "tsv": lambda rows: delimited(rows, delimiter="\t").encode(),
    "utf-16": lambda rows: delimited(rows, delimiter="\t").encode("utf-16"),
    "json": lambda rows: json.dumps(rows, indent=1).encode(),
    "jsonl": lambda rows: jsonl(rows).encode(),
    "parquet": parquet,
    "xlsx": lambda rows: workbook(grid(rows)),
    "polars": pl.DataFrame,
    "dicts": list,
}


def read(*sources, **options):
    """A string is a file's text here, not its path."""
    return read_all([s.encode() if isinstance(s, str) else s for s in sources], Policy(**options))


def refusal(*sources, **options):
    with pytest.raises(Error) as caught:
        read(*sources, **options)
    return str(caught.value)


def column(run, name):
    return pl.concat(run.batches())[name].to_list()


def values(run):
    return run.scores[run.info.scorer]["value"].to_list()


def codes(run):
    return [notice.code for notice in run.info.notices]
