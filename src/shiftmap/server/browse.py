"""Reading the store, and paging through a report, for clients that may not name a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from shiftmap.api.compare import compare
from shiftmap.comparison.run_refs import stored_runs
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.report.render.items import item_batches
from shiftmap.report.report import Report
from shiftmap.report.wording import listing
from shiftmap.store.store import Store


def compare_stored(*refs: str, store: Store, policy: Policy) -> Report:
    """As `compare`, but a ref is an id, a version tag or a pin even if a file has that name."""
    return compare(*(stored_runs(ref, store) for ref in refs), policy=policy, store=store)


def item_page(
    report: Report, where: Mapping[str, str], offset: int, limit: int
) -> tuple[list[dict[str, Any]], int]:
    """Items as `--items` writes them, most telling first, and how many match in all.

    Unless `where` names a change, a comparison's unchanged items are left out.
    """
    evidence = report.evidence
    if evidence is None:
        raise Error("this report has no items")
    index = evidence.index
    if unknown := [name for name in where if name not in index.columns]:
        fix = f"use one of: {listing(['id', *evidence.facets], 30)}"
        raise Error(f"items have no {unknown[0]!r}", code="invalid_option", fix=fix)
    keep = pl.repeat(True, index.height, eager=True)
    for name, value in where.items():
        values = index[name].cast(pl.String)
        # An empty page for a misspelt value would read as "nothing changed".
        if value not in values:
            found = listing(values.drop_nulls().unique(maintain_order=True).to_list(), 12)
            raise Error(f"no item has {name}={value!r}", code="not_found", found=found)
        keep &= values.eq_missing(value)
    if "change" in index.columns and not {"change", "id"} & set(where):
        keep &= index["change"].ne_missing("unchanged")
    rows = keep.arg_true()
    shown = rows.slice(min(offset, len(rows)), limit)
    page = replace(evidence, index=index[shown], details=lambda it: evidence.details(shown[it]))
    return pl.concat(item_batches(page)).to_dicts(), len(rows)
