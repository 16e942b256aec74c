"""lm-evaluation-harness: the samples that `--log_samples` writes, and the results beside them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from statistics import fmean
from typing import Any

from msgspec import structs

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.columns import field_for
from shiftmap.readers.jsontext import fields, parse, parse_lines
from shiftmap.readers.log import Entry, Log, as_expected, as_number, find_scorer
from shiftmap.readers.source import Source, open_source, stem

_SAMPLES = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)\.jsonl")
_RESULTS = re.compile(r"results_([\dT.-]+)\.json")
Row = dict[str, Any]


def read(source: Source, policy: Policy) -> list[Log]:
    first = source.first_line()
    if first.rstrip().endswith(b"}") and "doc_id" in fields(first, source.place):
        return [_samples(source, policy)]
    stamp = _RESULTS.match(PurePath(source.place).name)
    paths = []
    if stamp and source.path:
        paths = sorted(source.path.parent.glob(f"samples_*_{stamp[1]}.jsonl*"))
    if not paths:
        raise Error(
            "these are lm-eval's totals, and its samples are not beside them",
            place=source.place,
            fix="give the samples_*.jsonl files, which lm-eval writes with --log_samples",
        )
    return [_samples(open_source(path, None, source.limits), policy) for path in paths]


def _samples(source: Source, policy: Policy) -> Log:
    name = _SAMPLES.match(PurePath(source.place).name)
    task = name[1] if name else None
    summary = (
        _summary(source.path.with_name(f"results_{name[2]}.json")) if name and source.path else {}
    )
    # A document has a line for each filter. Those are more scores of one output, not repeats.
    documents: dict[str, tuple[Entry, list[str]]] = {}
    for row in parse_lines(source, Row):
        item = f"{task}/{row['doc_id']}" if task else str(row["doc_id"])
        if item not in documents:
            documents[item] = _entry(item, row, policy)
        documents[item][0].scores |= _scores(row)
    entries = [entry for entry, _ in documents.values()]
    # Only with a metric of ours do the repeats have scores of their own.
    if policy.metric is not None:
        entries = [
            structs.replace(entry, output=output, repeat=repeat)
            for entry, outputs in documents.values()
            for repeat, output in enumerate(outputs)
        ]
    log = Log(summary.get("model_name") or stem(source.place), entries, None, task, FROM_POSITION)
    return replace(log, scorer=_scorer(log, summary, policy, source.place))


def _summary(path: Path) -> Row:
    return parse(path.read_bytes(), str(path), Row) if path.is_file() else {}


def _scorer(log: Log, summary: Row, policy: Policy, place: str) -> str | None:
    directions = (summary.get("higher_is_better") or {}).get(log.task) or {}
    names = log.scorers
    rising = [name for name in names if directions.get(name.partition(",")[0]) is not False]
    scorer = (
        find_scorer(policy.scorer, names) if policy.scorer else next(iter(rising + names), None)
    )
    if scorer and scorer not in rising and not policy.lower_is_better and policy.metric is None:
        fix = "add --lower-is-better"
        raise Error(f"lm-eval says that a lower {scorer} is better", place=place, fix=fix)
    return scorer


def _scores(row: Row) -> dict[str, float | None]:
    # Older versions do not list the metrics, which follow the fields that every line has.
    names = row.get("metrics") or [key for key in row if key != "doc_id" and key != "target"]
    suffix = "" if row.get("filter", "none") == "none" else f",{row['filter']}"
    scores: dict[str, float | None] = {}
    for name in names:
        value = row.get(name)
        if isinstance(value, list) and value and all(isinstance(part, bool) for part in value):
            value = fmean(value)
        # Corpus metrics such as BLEU and perplexity log their ingredients, not a score.
        if value is None or isinstance(value, int | float):
            scores[name + suffix] = as_number(value)
    return scores


def _entry(item: str, row: Row, policy: Policy) -> tuple[Entry, list[str]]:
    document, target, replies = row.get("doc") or {}, row.get("target"), row["resps"]
    if replies and replies[0] and isinstance(replies[0][0], list):
        choices = _choices(row.get("arguments") or [])
        outputs = [_likeliest(choices, replies, by_length=policy.scorer == "acc_norm")]
        index = as_text(target)
        target = choices[int(index)] if index.isdecimal() and int(index) < len(choices) else target
    else:
        outputs = [as_text(reply) for reply in replies[0]] if replies and replies[0] else [""]
    entry = Entry(item, _question(document), as_expected(target), outputs[0], metadata=document)
    return entry, outputs


def _question(document: Row) -> str:
    """The document's own words, which stay the same when the prompt around them changes."""
    name = field_for("input", tuple(document))
    if name is None:
        return as_text(document)
    options = (as_text(document[key]) for key in ("choices", "options") if key in document)
    return "\n".join([as_text(document[name]), *options])


def _choices(arguments: Any) -> list[str]:
    requests = arguments.values() if isinstance(arguments, dict) else arguments
    pairs = [list(pair.values()) if isinstance(pair, dict) else pair for pair in requests]
    # Some tasks vary the context and keep the continuation.
    part = 0 if len(pairs) > 1 and len({as_text(pair[1]) for pair in pairs}) == 1 else 1
    return [as_text(pair[part]).strip() for pair in pairs]


def _likeliest(choices: Sequence[str], replies: Sequence[Any], *, by_length: bool) -> str:
    likelihoods = [
        float(as_text(reply[0][0]) or "-inf") / (max(len(choice), 1) if by_length else 1)
        for choice, reply in zip(choices, replies, strict=False)
    ]
    return choices[likelihoods.index(max(likelihoods))] if likelihoods else ""
