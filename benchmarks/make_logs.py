"""Write two seeded logs of a given size in an eval tool's format, and print their true 2x2 table.

    python benchmarks/make_logs.py inspect 250 /tmp/logs
    shiftmap compare /tmp/logs/a.json /tmp/logs/b.json

The answers are simulated. Each record has the fields that its tool writes, transcript included.
"""

import argparse
import json
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

CELLS = {"bothCorrect": 0.70, "onlyA": 0.06, "onlyB": 0.04, "bothWrong": 0.20}
RIGHT = {"a": ("bothCorrect", "onlyA"), "b": ("bothCorrect", "onlyB")}


def trial(index, side):
    rng = random.Random(index)
    [cell] = rng.choices(list(CELLS), list(CELLS.values()))
    total = rng.randint(1, 90_000)
    right = cell in RIGHT[side]
    steps = (f"Next, {rng.randint(2, 99)} boxes hold {rng.randint(2, 99)} parts." for _ in range(8))
    return {
        "cell": cell,
        "index": index,
        "model": f"simulated/model-{side}",
        "category": f"topic-{index % 12}",
        "question": f"What does order {index} cost?",
        "answer": str(total),
        "output": "\n".join([*steps, f"The total is {total + (not right)}."]),
        "right": right,
    }


def inspect(t):
    uuid, time = f"{t['index']:022x}", "2025-01-02T03:04:05.678901+00:00"
    user = {"id": uuid, "content": t["question"], "source": "input", "role": "user"}
    reply = {"id": uuid, "content": t["output"], "source": "generate", "role": "assistant"}
    usage = {"input_tokens": 12, "output_tokens": 90, "total_tokens": 102}
    choices = [{"message": reply, "stop_reason": "stop"}]
    output = {"model": t["model"], "choices": choices, "completion": t["output"], "usage": usage}
    score = {"value": "C" if t["right"] else "I", "explanation": t["output"], "history": []}
    sample = {"id": t["index"] + 1, "input": t["question"], "target": t["answer"]}
    sample["metadata"] = {"category": t["category"]}
    changes = {"/messages/1": reply, "/output/usage": usage, "/output/choices/0": choices[0]}

    def event(kind, **fields):
        stamp = {"uuid": uuid, "span_id": uuid, "timestamp": time, "working_start": 0.002302695}
        return stamp | {"event": kind} | fields

    def span(kind, *events):
        begin = event("span_begin", id=uuid, type=kind, name=kind)
        return [begin, *events, event("span_end", id=uuid)]

    start = event("sample_init", sample=sample, state={"messages": [user], "tools": []})
    call = event("model", model=t["model"], input=[user], tools=[], config={}, output=output)
    state = event(
        "state", changes=[{"op": "add", "path": path, "value": v} for path, v in changes.items()]
    )
    return sample | {
        "epoch": 1,
        "messages": [user, reply],
        "output": output,
        "scores": {"match": score},
        "store": {},
        "events": [
            *span("init", start),
            *span("solvers", *span("solver", call, state)),
            *span("scorers", *span("scorer", event("score", score=score, target=t["answer"]))),
        ],
        "model_usage": {t["model"]: usage},
        "total_time": 0.6,
        "working_time": 0.5,
        "uuid": uuid,
        "attachments": {},
    }


def promptfoo(t):
    variables = {"question": t["question"], "answer": t["answer"]}
    assertion = {"type": "contains", "value": "{{answer}}"}
    grade = {"pass": t["right"], "score": int(t["right"]), "reason": "Checked"}
    details = dict.fromkeys(("reasoning", "acceptedPrediction", "rejectedPrediction"), 0)
    unused = dict.fromkeys(("prompt", "completion", "cached", "total", "numRequests"), 0)
    tokens = unused | {"prompt": 12, "completion": 90, "total": 102, "completionDetails": details}
    tokens["assertions"] = unused | {"completionDetails": details}
    part = grade | {"assertion": assertion, "metadata": {"renderedAssertionValue": t["answer"]}}
    http = {"http": {"status": 200, "headers": {"content-type": "application/json"}}}
    response = {"output": t["output"], "tokenUsage": tokens, "finishReason": "stop"}
    return {
        "cost": 0,
        "gradingResult": grade | {"tokensUsed": unused, "componentResults": [part]},
        "id": f"{t['index']:036x}",
        "latencyMs": 500,
        "namedScores": {},
        "prompt": {"raw": t["question"], "label": "{{question}}"},
        "promptId": "0" * 64,
        "promptIdx": 0,
        "provider": {"id": t["model"], "label": ""},
        "response": response | {"cached": False, "metadata": http},
        "score": int(t["right"]),
        "success": t["right"],
        "testCase": {
            "vars": variables,
            "assert": [assertion],
            "metadata": {"category": t["category"]},
        },
        "testIdx": t["index"],
        "tokenUsage": tokens,
        "vars": variables,
        "metadata": {"category": t["category"]} | http,
        "failureReason": 0 if t["right"] else 1,
    }


def lm_eval(t):
    return {
        "doc_id": t["index"],
        "doc": {key: t[key] for key in ("category", "question", "answer")},
        "target": t["answer"],
        "arguments": {"gen_args_0": {"arg_0": t["question"], "arg_1": {"until": ["Question:"]}}},
        "resps": [[t["output"]]],
        "filtered_resps": [t["output"]],
        "filter": "none",
        "metrics": ["exact_match"],
        **dict.fromkeys(("doc_hash", "prompt_hash", "target_hash"), f"{t['index']:064x}"),
        "exact_match": float(t["right"]),
    }


def pydantic_evals(t):
    source = {"name": "Correct", "arguments": None}
    result = {"name": "Correct", "value": t["right"], "reason": None, "source": source}
    return {
        "name": f"order-{t['index']}",
        "inputs": t["question"],
        "metadata": {"category": t["category"]},
        "expected_output": t["answer"],
        "output": t["output"],
        **{key: {} for key in ("metrics", "attributes", "scores", "labels")},
        "assertions": {"Correct": result | {"evaluator_version": None}},
        "task_duration": 0.5,
        "total_duration": 0.51,
        **dict.fromkeys(("source_case_name", "trace_id", "span_id")),
        "evaluator_failures": [],
    }


def inspect_header(model):
    return {"version": 2, "status": "success", "eval": {"model": model, "task": "orders"}}


# For each tool: a record, the file's suffix, and the document around the records, if there is one.
TOOLS = {
    "inspect": (inspect, ".json", lambda model: inspect_header(model) | {"samples": ["HERE"]}),
    "inspect-eval": (inspect, ".eval", None),
    "promptfoo": (promptfoo, ".json", lambda _: {"evalId": "x", "results": {"results": ["HERE"]}}),
    "lm-eval": (lm_eval, ".jsonl", None),
    "pydantic-evals": (
        pydantic_evals,
        ".json",
        lambda model: {"name": model, "cases": ["HERE"], "failures": []},
    ),
}
# How each tool lays out its document. -1 is on one line, with no spaces.
INDENTS = {"inspect": 2, "promptfoo": 2, "pydantic-evals": -1}


def write(tool, count, folder, side):
    record, suffix, document = TOOLS[tool]
    model, path = trial(0, side)["model"], folder / f"{side}{suffix}"
    lines = (json.dumps(record(trial(index, side))) for index in range(count))
    if suffix == ".eval":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
            archive.writestr("header.json", json.dumps(inspect_header(model)))
            for number, line in enumerate(lines, 1):
                archive.writestr(f"samples/{number}_epoch_1.json", line)
    elif document:
        text = json.dumps(document(model)).replace('"HERE"', ",".join(lines))
        path.write_text(msgspec.json.format(text, indent=INDENTS[tool]))
    else:
        path.write_text("\n".join(lines) + "\n")
    return path


def measure_record(tool):
    if tool not in INDENTS:
        return len(json.dumps(TOOLS[tool][0](trial(50_000, "a"))))
    with TemporaryDirectory() as folder:
        return write(tool, 1_000, Path(folder), "a").stat().st_size / 1_000


def true_table(count):
    return dict(Counter(trial(index, "a")["cell"] for index in range(count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("megabytes", type=float, help="of each log, before any compression")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    count = round(args.megabytes * 1e6 / measure_record(args.tool))
    args.folder.mkdir(parents=True, exist_ok=True)
    for side in RIGHT:
        write(args.tool, count, args.folder, side)
    print(json.dumps(true_table(count), sort_keys=True))


if __name__ == "__main__":
    main()
