"""lm-evaluation-harness: the samples that `--log_samples` writes, and the results beside them."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from statistics import fmean
from typing import Any

from msgspec import structs

from shiftmap.core.direction import Way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.columns import find_field
from shiftmap.readers.files.records import parse_json, parse_lines, split_fields
from shiftmap.readers.files.source import ByteSource, Limits, open_source, stem
from shiftmap.readers.logs.log import Entry, Log, as_expected, as_number, find_scorer, list_scores

_SAMPLES = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)\.jsonl")
_RESULTS = re.compile(r".*_(\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)\.json")
_USUAL_AGGREGATIONS = {
    "perplexity": "perplexity",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "bits_per_byte": "bits_per_byte",
}
# Under these, a sample holds a log-likelihood. We read its negative, in nats or bits, so that a
# lower value is better, as it is for the total.
_LOSS_UNITS = {"perplexity": 1.0, "weighted_perplexity": 1.0, "bits_per_byte": math.log(2)}
_Fields = dict[str, Any]


def read(source: ByteSource, policy: Policy) -> list[Log]:
    """Read a file of samples, or all those that lie beside a file of totals."""
    first = source.first_line()
    if first.rstrip().endswith(b"}") and "doc_id" in split_fields(first, source.place):
        return [_read_samples(source, policy)]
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
    return [_read_samples(open_source(path, None, source.limits), policy) for path in paths]


def _read_samples(source: ByteSource, policy: Policy) -> Log:
    name = _SAMPLES.match(PurePath(source.place).name)
    task = name[1] if name else None
    summary = (
        _read_summary(source.path.parent, name[2], source.limits) if name and source.path else {}
    )
    aggregations = _find_aggregations(summary, task)
    metrics: dict[str, None] = {}  # of the lines that have no score
    # A document has a line for each filter. Those are more scores of one output, not repeats.
    documents: dict[str, Entry] = {}
    # Only with a metric of ours do the repeats have scores of their own.
    repeats: dict[str, Sequence[str | None]] = {}
    for row in parse_lines(source, _Fields):
        item = f"{task}/{row['doc_id']}" if task else str(row["doc_id"])
        scores = _read_scores(row, aggregations)
        if item in documents:
            documents[item].scores |= scores
        else:
            documents[item], outputs = _read_entry(item, row, scores, policy)
            if policy.metric and len(outputs) > 1:
                repeats[item] = outputs
        if not scores:
            metrics |= dict.fromkeys(row.get("metrics") or ())
    entries = list(documents.values())
    if repeats:
        entries = [
            structs.replace(entry, output=output, repeat=repeat)
            for entry in entries
            for repeat, output in enumerate(repeats.get(entry.item, [entry.output]))
        ]
    losses = {m: _name_loss(m, kind) for m, kind in aggregations.items() if kind in _LOSS_UNITS}
    stated = (summary.get("higher_is_better") or {}).get(task) or {}
    stated = stated | dict.fromkeys(losses.values(), False)
    names = list_scores(entries)
    directions: dict[str, Way] = {
        name: "higher" if is_higher else "lower"
        for name in names
        if isinstance(is_higher := stated.get(name.partition(",")[0]), bool)
    }
    scorer = min(names, key=lambda name: directions.get(name) == "lower", default=None)
    aliases = {metric: name for metric, name in losses.items() if find_scorer(name, names)}
    notices: tuple[Notice, ...] = ()
    if scorer is None and metrics and not policy.rescores:
        message = f"lm-eval has no per-sample {' or '.join(metrics)}, so it is not compared."
        notices = (Notice("corpus_metric", message),)
    label = summary.get("model_name") or stem(source.place)
    return Log(
        label, entries, scorer, task, FROM_POSITION, notices, aliases=aliases, directions=directions
    )


def _read_summary(folder: Path, stamp: str, limits: Limits) -> _Fields:
    """Read the totals: `results_STAMP.json`, or `X_STAMP.json` for `--output_path X.json`."""
    for path in sorted(folder.glob(f"*_{stamp}.json*")):
        if ".jsonl" not in path.suffixes:
            summary: _Fields = parse_json(
                open_source(path, None, limits).read(), str(path), _Fields
            )
            return summary
    return {}


def _find_aggregations(summary: _Fields, task: str | None) -> dict[str, str]:
    """Say how lm-eval totals each metric, which tells what its per-sample values are."""
    metrics = ((summary.get("configs") or {}).get(task) or {}).get("metric_list") or []
    named = {
        as_text(m.get("metric")): as_text(m["aggregation"]) for m in metrics if m.get("aggregation")
    }
    return _USUAL_AGGREGATIONS | named


def _read_scores(row: _Fields, aggregations: Mapping[str, str]) -> dict[str, float | None]:
    # Older versions do not list the metrics, which follow the fields that every line has.
    names = row.get("metrics") or [key for key in row if key != "doc_id" and key != "target"]
    suffix = "" if row.get("filter", "none") == "none" else f",{row['filter']}"
    scores: dict[str, float | None] = {}
    for name in names:
        value, aggregation = row.get(name), aggregations.get(name, "")
        if aggregation in _LOSS_UNITS:
            # A log-likelihood, alone or with the number of words or bytes that it is of.
            likelihood, size = map(as_number, value if isinstance(value, list) else (value, 1))
            if likelihood is None or likelihood <= 0:
                unit = _LOSS_UNITS[aggregation] * (size or 0)
                loss = -likelihood / unit if likelihood is not None and unit else None
                scores[_name_loss(name, aggregation) + suffix] = loss
                continue
        if isinstance(value, list) and value and all(isinstance(part, bool) for part in value):
            value = fmean(value)
        # Corpus metrics such as BLEU log their ingredients, not a score.
        if name != "bypass" and (value is None or isinstance(value, (int, float))):
            scores[name + suffix] = as_number(value)
    return scores


def _name_loss(metric: str, aggregation: str) -> str:
    return metric if aggregation == "bits_per_byte" else f"log_{metric}"


def _read_entry(
    item: str, row: _Fields, scores: dict[str, float | None], policy: Policy
) -> tuple[Entry, Sequence[str | None]]:
    document, target, replies = row.get("doc") or {}, row.get("target"), row["resps"]
    arguments = row.get("arguments") or []
    requests = list(arguments.values()) if isinstance(arguments, dict) else arguments
    first = replies[0][0] if replies and replies[0] else ""
    outputs: Sequence[str | None]
    if isinstance(first, list) and len(replies) > 1:
        choices = _read_choices(requests)
        outputs = [_pick_likeliest(choices, replies, by_length=policy.first_scorer == "acc_norm")]
        index = as_text(target)
        target = choices[int(index)] if index.isdecimal() and int(index) < len(choices) else target
    elif isinstance(first, list) or (requests and len(requests[0]) == 1):
        outputs = [None]  # the model only said how likely the given text is
    else:
        outputs = list(map(as_text, replies[0])) if replies and replies[0] else [""]
    entry = Entry(
        item,
        _read_question(document),
        as_expected(target),
        outputs[0],
        scores=scores,
        metadata=document,
    )
    return entry, outputs


def _read_question(document: _Fields) -> str:
    """The document's own words, which stay the same when the prompt around them changes."""
    name = find_field("input", tuple(document))
    if name is None:
        return as_text(document)
    question = as_text(document[name])
    for key in ("choices", "options"):
        if key in document:
            question += "\n" + as_text(document[key])
    return question


def _read_choices(requests: Sequence[Any]) -> list[str]:
    requests = [list(parts.values()) if isinstance(parts, dict) else parts for parts in requests]
    # For `acc_mutual_info`, each choice is asked for a second time, with no context.
    pairs = [pair for pair in requests if pair[0]] or requests
    # Some tasks vary the context and keep the continuation.
    part = 0 if len(pairs) > 1 and len({as_text(pair[1]) for pair in pairs}) == 1 else 1
    return [as_text(pair[part]).strip() for pair in pairs]


def _pick_likeliest(choices: Sequence[str], replies: Sequence[Any], *, by_length: bool) -> str:
    likelihoods = [
        float(as_text(reply[0][0]) or "-inf") / (max(len(choice), 1) if by_length else 1)
        for choice, reply in zip(choices, replies, strict=False)
    ]
    return choices[likelihoods.index(max(likelihoods))] if likelihoods else ""
