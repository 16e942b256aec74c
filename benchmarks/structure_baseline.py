"""What people write to compare extractors or classifiers. The speed baseline for `structure`.

python benchmarks/structure_baseline.py DOCUMENTS.jsonl
python benchmarks/structure_baseline.py LABELS.csv RESAMPLES
"""

import json
import sys
import time

import numpy as np
import pandas as pd

COLUMNS = ["expected", "output_a", "output_b"]


def compare_fields(path):
    from statsmodels.stats.contingency_tables import mcnemar

    frame = pd.read_json(path, lines=True, dtype=str)
    expected, a, b = (pd.DataFrame(frame[name].map(json.loads).tolist()) for name in COLUMNS)
    fields = {}
    for field in expected:
        right_a, right_b = a[field] == expected[field], b[field] == expected[field]
        p = mcnemar(pd.crosstab(right_a, right_b), exact=True).pvalue
        fields[field] = [right_a.mean(), right_b.mean(), p]
    return fields


def compare_classes(path, resamples):
    from sklearn.metrics import f1_score

    # As numbers, which scikit-learn scores many times faster than text.
    codes, _ = pd.factorize(pd.read_csv(path)[COLUMNS].to_numpy().ravel())
    rows = codes.reshape(-1, 3)

    def subtract(sample):
        expected, a, b = sample.T
        return f1_score(expected, b, average="macro") - f1_score(expected, a, average="macro")

    delta, rng, started = subtract(rows), np.random.default_rng(0), time.perf_counter()
    changes = [
        subtract(rows[rng.integers(len(rows), size=len(rows))]) for _ in range(int(resamples))
    ]
    interval = np.quantile(changes, [0.025, 0.975]).tolist()
    return {
        "delta": delta,
        "interval": interval,
        "secondsResampling": time.perf_counter() - started,
    }


print(json.dumps((compare_classes if sys.argv[2:] else compare_fields)(*sys.argv[1:])))
