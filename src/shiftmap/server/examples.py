"""Made-up requests, for the API's documents and the page's example."""

import json
from typing import Any

_QUESTIONS = """\
id,category,input,expected,output_a,output_b
s1,shipping,Which carrier takes parcels over 30 kg?,Freight,Freight,freight
s2,shipping,On which day does the last truck leave?,Friday,Friday,Thursday
s3,shipping,Is delivery free over $50?,Yes,Yes.,Yes
s4,shipping,Which country do we ship from?,Netherlands,The Netherlands,Netherlands
b1,billing,What are 3 seats at $12?,36,36,It comes to 36
b2,billing,Which plan has single sign-on?,Team,Starter,Team
b3,billing,How many days does the trial last?,14,14,14
b3,billing,How many days does the trial last?,14,14,30
"""
_SUMS = [
    {"id": "tax", "expected": "8.25", "output_a": "Tax is 8.3", "output_b": "8.25 dollars"},
    {"id": "total", "expected": "2,400", "output_a": "2400", "output_b": "About 2,040"},
    {"id": "refund", "expected": "-15", "output_a": "15", "output_b": "A change of -15"},
]

CALCULATE: dict[str, dict[str, Any]] = {
    "csv": {
        "summary": "Two prompts on support questions, one of them asked twice",
        "value": {"labelA": "old prompt", "labelB": "new prompt", "data": _QUESTIONS},
    },
    "jsonl": {
        "summary": "Sums in JSONL, right to within 0.1",
        "value": {"metric": "numeric", "tolerance": 0.1, "data": "\n".join(map(json.dumps, _SUMS))},
    },
}
COMPARE = {"gate": {"summary": "With a gate", "value": {"data": _QUESTIONS, "gate": True}}}
RUN_ID: dict[str, Any] = {"first": {"summary": "The first run", "value": 1}}
STORED = {"ids": {"summary": "By their ids", "value": {"baseline": "1", "candidate": "2"}}}
EVALUATE = {
    "scores": {
        "summary": "Your own scores, against a baseline in the body",
        "value": {
            "name": "refund reply",
            "scores": {"tone": [0.6, 0.5, 0.9, 0.6, 0.4, 0.7, 0.5, 0.6, 0.8, 0.5]},
            "baseline": {
                "version": "v1",
                "scores": {"tone": [0.9, 0.8, 0.9, 1.0, 0.9, 0.8, 0.7, 0.9, 0.9, 0.8]},
            },
        },
    }
}
