"""A spreadsheet saves the expected value 1.0 as 1, which is the same value."""

import pytest

from shiftmap import Policy, compare
from shiftmap.readers.files.source import Limits
from shiftmap.readers.runs import read_all
from tests.readers.saving import delimited


def read_pair(folder, before, after, *, ids=True, scores=False, on_disk=False):
    """Two files with the same outputs, whose expected values are written in these two forms."""
    for name, form in (("old", before), ("new", after)):
        rows = [
            {"expected": form.format(number), "output": before.format(number)}
            | ({"id": number} if ids else {})
            | ({"score": 1} if scores else {})
            for number in range(1, 201)
        ]
        (folder / f"{name}.csv").write_text(delimited(rows))
    limits = Limits(in_memory_bytes=0) if on_disk else Limits()
    return read_all([folder / "old.csv", folder / "new.csv"], Policy(), limits=limits)


@pytest.mark.parametrize("how", [{}, {"ids": False}, {"scores": True}, {"on_disk": True}])
@pytest.mark.parametrize("forms", [("{}.0", "{}"), ("{}0", "{}0.00"), ("-{}.050", "-{}.05")])
def test_trailing_zeros_do_not_change_an_expected_value(tmp_path, forms, how):
    report = compare(*read_pair(tmp_path, *forms, **how))
    assert (report.verdict, report.compared) == ("no_worse", 200)


@pytest.mark.parametrize("forms", [("{}0", "{}"), ("{}.05", "{}.5"), ("v{}.10", "v{}.1")])
def test_other_zeros_do(tmp_path, forms):
    assert compare(*read_pair(tmp_path, *forms)).counts.expected_differs == 200


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("metric", ["exact", "normalized", "contains"])
def test_a_metric_that_tells_them_apart_finds_no_false_regression(tmp_path, metric, on_disk):
    report = compare(*read_pair(tmp_path, "{}", "{}.0", on_disk=on_disk), metric=metric)
    assert report.unusable.code == "expected_differs"
