"""People's verdicts on Natural Questions (EVOUNA), replayed as the judge."""

import json
import lzma

import polars as pl

import shiftmap
from tests.judges.test_criteria import field

VERDICTS = {}


async def replay(question):
    verdict = VERDICTS[field(question, "Request"), field(question, "Reply").strip()]
    return json.dumps({"reason": "As people found.", "score": verdict})


def test_reviewing_auto_takes_half_the_calls_and_agrees_with_people(shared, tmp_path):
    outputs, labels = (
        pl.read_csv(lzma.decompress((shared / "data/evouna" / name).read_bytes()))
        for name in ("nq.csv.xz", "nq.labels.csv.xz")
    )
    people = outputs.rename({"model": "version"}).join(labels, on=["id", "version"])
    written = people.drop_nulls("output").select("input", "output", "label")
    VERDICTS.update({(asked, text.strip()): label for asked, text, label in written.iter_rows()})
    options = {"judge": replay, "store": tmp_path / "s.db", "a": "fid", "behaviour": False}
    report = shiftmap.compare(outputs, **options)
    items = report.to_frame()
    ours = pl.concat(
        [
            items.select("id", "version", score="score_b"),
            items.select("id", version=pl.lit("fid"), score="score_a").unique(),
        ]
    ).join(people, on=["id", "version"])
    agreement = (ours["score"] == ours["label"]).fill_null(False).mean()
    assert (ours.height, report.judge.failed) == (people.height, 0)
    assert report.judge.calls * 2 <= len(VERDICTS)
    assert agreement >= 0.96
    assert shiftmap.compare(outputs, **options).judge.calls == 0
