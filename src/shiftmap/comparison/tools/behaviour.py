"""What an agent did in each trial, for the section on behaviour."""

import polars as pl

from shiftmap.answers.calls.expected import mark_expected_calls
from shiftmap.answers.calls.scoring import hash_calls, write_calls
from shiftmap.comparison.paired_scores import RunScores


def measure_calls(side: RunScores) -> pl.DataFrame:
    """Measure each trial's calls. Its `answer` is equal where the calls and any other answer are.

    The order of calls does not count, nor does the text beside expected calls.
    """
    trials = side.run.trials
    calls, written = trials["calls"], hash_calls(write_calls(trials["calls"]))
    count = calls.list.len()
    said = pl.DataFrame({"calls": written.list.sum(), "text": side.answers})
    answers = side.run.info.answers
    if answers and "calls" in answers.kinds and side.run.has("expected") and len(trials):
        expected = pl.concat(batch["expected"] for batch in side.run.batches()).cast(pl.String)
        said = said.with_columns(said["text"].set(mark_expected_calls(expected), None))
    return pl.DataFrame(
        {
            "tool_calls": count,
            "several_calls": count > 1,
            "steps": trials["steps"],
            "tool_errors": calls.list.eval(pl.element().struct.field("is_error")).list.sum(),
            "repeated_calls": count - written.list.n_unique(),
            "answer": said.hash_rows(),
        }
    )
