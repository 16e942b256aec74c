"""The warning on a run that was cut short."""

from shiftmap.core.run import Notice, Run
from shiftmap.report.wording import count


def unfinished_notice(run: Run, planned: int | None, cause: str | None = None) -> Notice:
    asked = run.trials.height
    made = f"{count(asked, 'call')} made"
    if planned and asked < planned:
        made = f"{asked:,} of {planned:,} calls made"
    return Notice(
        "unfinished",
        f"Run {run.info.id} ({run.label}) is unfinished{f', as {cause}' if cause else ''}: {made}."
        " The same command goes on from there.",
    )
