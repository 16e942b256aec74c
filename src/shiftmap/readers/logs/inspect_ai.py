"""Inspect's samples and scores, and the reducers that make one score of a sample's epochs."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import takewhile
from math import comb
from pathlib import PurePath
from statistics import median, mode
from typing import Any

from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.errors import Error
from shiftmap.core.messages import encode_parts, write_json
from shiftmap.core.options import Policy
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.files.records import parse_json
from shiftmap.readers.files.source import ByteSource
from shiftmap.readers.logs.inspect_files import (
    Attempt,
    InspectChoice,
    InspectEvent,
    InspectHeader,
    InspectHeadline,
    InspectOutput,
    InspectSample,
    InspectUsage,
    open_log,
)
from shiftmap.readers.logs.log import Entry, Log, as_expected, as_number, list_scores

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"
_REFERENCE = re.compile(rb'"attachment://(?<!\\"attachment://)(\w+)"')
# The reasons that Inspect gives for a score when the measurement failed, and not the model.
_SCORER_FAULTS = ("grader_failed", "scoring_failed")
# Stands for the scorers that a sample lacks because one of them raised.
_ALL_OTHERS = ""

_MEAN = "mean"
# These keep every epoch's score, and our own analysis averages them.
_KEEP_EPOCHS = (_MEAN, "collect")
_Reduce = Callable[[Sequence[float], int], float | None]  # the scores, and the number of epochs
_COUNTING = re.compile(r"(at_least|pass_at|pass_k)_(\d{1,6})")


def read(source: ByteSource, policy: Policy) -> list[Log]:
    """Read one log file, which is one attempt at a task."""
    entries = []
    lettered: set[str] = set()  # C is good, whatever the scorer is called
    with open_log(source) as (header, samples):
        for sample in samples:
            entries.append(_read_sample(sample, header.eval.model, policy))
            scores = (sample.scores or {}).items()
            lettered.update(name for name, score in scores if score.value in ("C", "I"))
    spec = header.eval
    # Inspect numbers the samples of a dataset that has no ids.
    numbered = all(entry.item.isdecimal() for entry in entries)
    entries.sort(key=lambda entry: (len(entry.item) if numbered else 0, entry.item, entry.repeat))
    names = _align_scores(entries, [scorer.name.split("/")[-1] for scorer in spec.scorers or ()])
    headline = (header.results and header.results.headline) or InspectHeadline()
    preferred = [f"{headline.scorer}.{headline.score}", headline.scorer, *names]
    scorer = next((name for name in preferred if name in names), None)
    reduced_names = _apply_reducers(header, headline, entries, names, policy, source.place)
    settings = [spec.task_args, spec.solver, spec.solver_args, spec.model_args]
    log = Attempt(
        spec.model,
        entries,
        scorer=reduced_names.get(scorer or "", scorer),
        task=spec.task,
        ids=FROM_POSITION if numbered else None,
        finished=header.status == "success",
        aliases=reduced_names,
        directions={
            name: "higher"
            for entry in entries[:1]
            for name in entry.scores
            if name.partition(",")[0] in lettered
        },
        path=source.path or PurePath(source.place),
        task_id=spec.task_id,
        created=spec.created,
        settings=as_text([*settings, spec.model_generate_config]),
        merged_from=frozenset(shard.log for shard in (spec.shards.ledger if spec.shards else ())),
    )
    return [log]


def _read_sample(sample: InspectSample, model: str, policy: Policy) -> Entry:
    read_text = partial(_read_text, sample)
    output = sample.output or InspectOutput()
    choice = output.choices[0] if output.choices else InspectChoice()
    messages = sample.input if isinstance(sample.input, list) else []
    asked = [own for own in messages if isinstance(own, dict) and own.get("role") != "system"]
    # The usage of other models is that of graders.
    usage = (sample.model_usage or {}).get(model) or output.usage or InspectUsage()
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    entry = Entry(
        item=str(sample.id),
        input="\n\n".join(read_text(m.get("content")) for m in asked)
        if asked
        else read_text(sample.input),
        expected=as_expected(sample.target),
        output=read_text(output.completion or choice.message.content),
        repeat=sample.epoch,
        finish=choice.stop_reason,
        served_model=output.model or None,
        latency=sample.working_time or sample.total_time or output.time,
        input_tokens=None if usage.input_tokens is None else usage.input_tokens + cached,
        output_tokens=usage.output_tokens,
        cost=usage.total_cost,
        tools=_read_offered_tools(sample),
        parts=_read_tool_use(sample),
        metadata=sample.metadata or {},
    )
    is_settled = False  # by a person, who excluded the sample or scored it as an empty attempt
    for name, score in (sample.scores or {}).items():
        entry.scores |= _split_score(name, score.value)
        if score.reason in _SCORER_FAULTS:
            entry.scores |= dict.fromkeys(_split_score(name, score.value))
            entry.fail_scorer(name, score.reason.replace("_", " "))
        entry.excluded |= score.reason == "excluded" and score.value is None
        is_settled |= score.reason in ("excluded", "zeroed")
    if sample.error:
        message = sample.error.message or "failed"
        if _failed_in_scoring(sample):
            entry.scorer_errors = {**(entry.scorer_errors or {}), _ALL_OTHERS: message}
        elif policy.rescores or not is_settled:
            entry.error = message
    return entry


def _read_text(sample: InspectSample, content: Any) -> str:
    """Give a message's text. Inspect keeps long text apart, under a reference."""
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        return "\n".join(_read_text(sample, part) for part in parts if part)
    key = as_text(content).removeprefix(_ATTACHMENT)
    attached = (sample.attachments or {}).get(key) if key != content else None
    return as_text(content if attached is None else parse_json(bytes(attached), key))


def _read_tool_use(sample: InspectSample) -> str | None:
    """Give the `parts` of a sample that called a tool: all that followed its input."""
    written = b",".join(sample.messages or ())
    if b'"tool_calls"' not in written and b'"tool_use"' not in written:
        return None
    messages = parse_json(b"[%s]" % _attach(written, sample), f"sample {sample.id}")
    given = (at for at, message in enumerate(messages) if message.get("source") == "input")
    exchange = read_exchange(messages[max(given, default=0) :])
    return encode_parts(exchange.parts) if exchange else None


def _read_offered_tools(sample: InspectSample) -> str | None:
    """Give the `tools` that any call offered before scoring began, since a grader has its own."""
    solving = takewhile(lambda event: not _starts_scoring(event), sample.events or ())
    lists = dict.fromkeys(bytes(event.tools) for event in solving if event.event == "model")
    return _join_tools(*(_attach(tools, sample) for tools in lists)) if lists else None


@lru_cache(maxsize=16)
def _join_tools(*lists: bytes) -> str | None:
    tools = {tool["name"]: tool for text in lists for tool in read_tools(text.decode()) or ()}
    return write_json(list(tools.values())) if tools else None


def _attach(written: bytes, sample: InspectSample) -> bytes:
    """Put long texts back in the place of their references, in a part of a sample's JSON."""
    attached = sample.attachments or {}
    return _REFERENCE.sub(lambda key: bytes(attached.get(key[1].decode(), key[0])), written)


def _failed_in_scoring(sample: InspectSample) -> bool:
    """Say whether a scorer had started before the sample's first error."""
    before = takewhile(lambda event: event.event != "error", sample.events or ())
    return any(map(_starts_scoring, before))


def _starts_scoring(event: InspectEvent) -> bool:
    return event.event in ("span_begin", "step") and event.type == "scorer"


def _split_score(name: str, value: Any) -> dict[str, float | None]:
    if not isinstance(value, Mapping):
        return {name: _as_score(value)}
    return {f"{name}.{key}": _as_score(part) for key, part in value.items()}


def _as_score(value: Any) -> float | None:
    if not isinstance(value, str):
        return as_number(value)
    if value in _GRADES:
        return _GRADES[value]
    with suppress(ValueError):
        return as_number(float(value))
    return _WORDS.get(value.lower())


def _align_scores(entries: Sequence[Entry], declared: Sequence[str]) -> list[str]:
    """Give every sample every scorer, and name those that measured something or failed to."""
    names = list_scores(entries)
    # An unscored sample has no keys where the others have a dict of scores.
    roots = {name: name.rpartition(".")[0] for name in names}
    measured = {name for entry in entries for name, v in entry.scores.items() if v is not None}
    names = [name for name in names if name in measured or name not in roots.values()]
    if any(_ALL_OTHERS in (entry.scorer_errors or ()) for entry in entries):
        names += [name for name in declared if name not in names and name not in roots.values()]
    for entry in entries:
        entry.scores = {name: entry.scores.get(name) for name in names}
        if errors := entry.scorer_errors:
            entry.scorer_errors = None
            for name in [name for name, value in entry.scores.items() if value is None]:
                keys = [key for key in (name, roots.get(name, name), _ALL_OTHERS) if key in errors]
                if keys:
                    entry.fail_scorer(name, errors[keys[0]])
            measured.update(entry.scorer_errors or ())
    return [name for name in names if name in measured]


def _apply_reducers(
    header: InspectHeader,
    headline: InspectHeadline,
    entries: Sequence[Entry],
    names: Sequence[str],
    policy: Policy,
    place: str,
) -> dict[str, str]:
    """Add the scores `NAME,REDUCER`, and say which of them each scorer's bare name stands for."""
    reducers = (header.eval.config and header.eval.config.epochs_reducer) or []
    if all(reducer in _KEEP_EPOCHS for reducer in reducers):
        return {}
    main = headline.reducer if headline.reducer in reducers else reducers[0]
    logged = _read_reductions(header)
    aliases: dict[str, str] = {}
    for name in names:
        for reducer in [reducer for reducer in reducers if reducer not in _KEEP_EPOCHS]:
            # Inspect's own figures come first: a reducer's name does not give its threshold.
            reduced = logged.get((name, reducer)) or _reduce_epochs(entries, name, reducer)
            if reduced is not None:
                _add_reduced_score(entries, name, f"{name},{reducer}", reduced)
                aliases |= {name: f"{name},{reducer}"} if reducer == main else {}
        for entry in entries:
            entry.scores[f"{name},{_MEAN}"] = entry.scores[name]
            if reason := (entry.scorer_errors or {}).get(name):
                entry.fail_scorer(f"{name},{_MEAN}", reason)
    is_needed = header.status == "success" and not (policy.scorer or policy.rescores)
    if is_needed and names and not aliases and main not in _KEEP_EPOCHS:
        raise Error(
            f"this log's epochs are reduced by {main!r}, but it does not hold the reduced scores",
            code="unknown_scorer",
            place=place,
            fix=f"give the whole log, or compare the epochs' mean with --scorer {names[0]},{_MEAN}",
        )
    return aliases


def _read_reductions(header: InspectHeader) -> dict[tuple[str, str], dict[str, float | None]]:
    """The reduced score of each item, by the score's name and the reducer."""
    reduced: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    reductions = header.reductions or (header.results and header.results.sample_reductions) or []
    for reduction in reductions:
        for sample in reduction.samples:
            for name, value in _split_score(reduction.scorer, sample.value).items():
                reduced[name, reduction.reducer or _MEAN][str(sample.sample_id)] = value
    return reduced


def _reduce_epochs(
    entries: Sequence[Entry], scorer: str, reducer: str
) -> dict[str, float | None] | None:
    """Work out each item's score under a built-in reducer. Any other reducer gives None."""
    counting = _COUNTING.fullmatch(reducer)
    reduce = (
        partial(_count_passes, counting[1], int(counting[2]))
        if counting
        else _BUILT_IN.get(reducer)
    )
    if reduce is None:
        return None
    epochs: dict[str, list[float | None]] = defaultdict(list)
    for entry in entries:
        if not entry.error:
            epochs[entry.item].append(entry.scores.get(scorer))
    scored = {item: [v for v in values if v is not None] for item, values in epochs.items()}
    return {item: reduce(values, len(epochs[item])) for item, values in scored.items() if values}


def _add_reduced_score(
    entries: Sequence[Entry], scorer: str, name: str, reduced: Mapping[str, float | None]
) -> None:
    """Give an item's reduced score to each of its scored epochs, so that their mean is that score.

    The epochs stay trials of their own, with their outputs, costs and failures.
    """
    for entry in entries:
        is_scored = entry.scores.get(scorer) is not None
        entry.scores[name] = reduced.get(entry.item) if is_scored else None
        if is_scored and entry.scores[name] is None:
            entry.fail_scorer(name, "its epochs reduce to no score")
        elif reason := (entry.scorer_errors or {}).get(scorer):
            entry.fail_scorer(name, reason)


def _take_majority(values: Sequence[float], epochs: int) -> float | None:
    commonest = mode(values)
    return commonest if 2 * values.count(commonest) > epochs else None


def _count_passes(kind: str, k: int, values: Sequence[float], _: int) -> float | None:
    total, passes = len(values), sum(value >= 1 for value in values)
    if kind == "at_least":
        return float(passes >= k)
    if total < k:
        return None
    if kind == "pass_k":
        return comb(passes, k) / comb(total, k)
    return 1 - comb(total - passes, k) / comb(total, k)


_BUILT_IN: dict[str, _Reduce] = {
    "max": lambda values, _: max(values),
    "min": lambda values, _: min(values),
    "median": lambda values, _: median(values),
    "mode": lambda values, _: mode(values),
    "majority": _take_majority,
}
