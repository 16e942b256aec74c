"""A paired results file, run again: A is the stored baseline and B's outputs are the target."""

import lzma
import tempfile
from pathlib import Path

import polars as pl

import shiftmap

FILES = ("llmdrift/prime_gpt4", "gsm8k/6b_finetuning_vs_175b_finetuning")


def replay(data, name, seeds):
    """Each seed's verdict, and the calls that reached the target."""
    text = lzma.decompress(Path(data, f"{name}.csv.xz").read_bytes())
    rows = pl.read_csv(text, infer_schema=False).fill_null("")
    dataset = rows.select("id", "input", "expected")
    old, new = (dict(rows.select("input", side).iter_rows()) for side in ("output_a", "output_b"))
    asked, found = [], []

    def candidate(prompt):
        asked.append(prompt)
        return new[prompt]

    with tempfile.TemporaryDirectory() as folder, shiftmap.Store(f"{folder}/store.db") as store:
        quiet = {"store": store, "progress": False}
        shiftmap.run(dataset, lambda prompt: old[prompt], version="v1", **quiet)
        for seed in range(seeds):
            asked.clear()
            report = shiftmap.run(
                dataset, candidate, against="v1", stop_early=True, seed=seed, **quiet
            )
            found.append((report.verdict, len(asked)))
    return found
