"""What the `shiftmap_evaluate` fixture gives a test."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

import shiftmap
from shiftmap.core.errors import Error
from shiftmap.core.text import printable
from shiftmap.evaluation.baselines import export
from shiftmap.evaluation.sections.words import write_headline
from shiftmap.report.blocks import Heading, Note
from shiftmap.report.render.markdown import to_markdown
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.store.location import DEFAULT_PATH, is_like_url
from shiftmap.store.store import Store


class Evaluator:
    """Runs evaluations that are named after a test, and keeps a note of each."""

    def __init__(self, test: pytest.Item) -> None:
        self._config = test.config
        # Its file, class, name and parameters, without the group that xdist may add.
        self._test = test.nodeid.partition("::")[0] + "".join(
            f"::{node.name}"
            for node in test.listchain()
            if isinstance(node, pytest.Class | pytest.Item)
        )
        self._uses: Counter[str] = Counter()
        self.notes: list[dict[str, Any]] = []

    def __call__(self, *positional: Any, **keywords: Any) -> Report:
        __tracebackhide__ = True
        return self._fail_unless_passed(block_on(self._evaluate(positional, keywords)))

    async def aio(self, *positional: Any, **keywords: Any) -> Report:
        __tracebackhide__ = True
        return self._fail_unless_passed(await self._evaluate(positional, keywords))

    async def _evaluate(
        self, positional: Sequence[Any], keywords: dict[str, Any]
    ) -> Report | Error:
        config, suffix = self._config, keywords.pop("name", None)
        name = f"{self._test} ({suffix})" if suffix else self._test
        self._uses[name] += 1
        name += f" #{self._uses[name]}" if self._uses[name] > 1 else ""
        accept = config.getoption("shiftmap_accept")
        defaults = {
            "store": _find_store(config),
            "version": config.getoption("shiftmap_version"),
            "accept": accept,
            # A test that is being accepted may not be in the file yet.
            "compare_against": None if accept else _read_setting(config, "baseline"),
            "progress": False,
        }
        keywords = defaults | keywords
        try:
            report = await shiftmap.aevaluate(*positional, name=name, **keywords)
        except Error as error:
            self._add_note(name, f"error: {error}", None)
            return error
        self._add_note(name, write_headline(report.result), report)  # type: ignore[arg-type]
        if report.accepted and _read_setting(config, "baseline"):
            place = keywords["store"]
            if isinstance(place, Store):
                location = place.database.location
                place = location.path or location.url.render_as_string(hide_password=False)
            self.notes[-1] |= {"accepted": report.run_id, "store": place and os.fspath(place)}
        return report

    def _add_note(self, name: str, words: str, report: Report | None) -> None:
        markdown = ""
        if self._config.getoption("shiftmap_report"):
            blocks = [Note(words, "bad")] if report is None else report.blocks()
            markdown = to_markdown([Heading(name), *blocks])
        line = printable(" ".join(f"{name}: {words}".split()))
        note = {"name": name, "passed": bool(report), "line": line, "markdown": markdown}
        self.notes.append(note)

    @staticmethod
    def _fail_unless_passed(outcome: Report | Error) -> Report:
        __tracebackhide__ = True
        if isinstance(outcome, Error):
            pytest.fail(f"error: {printable(str(outcome))}", pytrace=False)
        if not outcome.passed:
            regressed = bool(outcome.baseline) and outcome.findings[0].status != "passed"
            hint = "\nIf the change is meant, run pytest with --shiftmap-accept." * regressed
            pytest.fail(outcome.render() + hint, pytrace=False)
        return outcome


def keep_accepted(config: pytest.Config, notes: Sequence[Mapping[str, Any]]) -> list[str]:
    """Write the accepted runs to the baseline file, from one process. Gives what to report."""
    accepted = [note for note in notes if "accepted" in note]
    file = _read_setting(config, "baseline")
    if not (accepted and file):
        return []
    for store in dict.fromkeys(note["store"] for note in accepted):
        run_ids = [note["accepted"] for note in accepted if note["store"] == store]
        export(file, run_ids, store=store)
    return [f"Wrote {len(accepted)} accepted to {file}. Commit note."]


def _find_store(config: pytest.Config) -> str | Path:
    """Find the store, never from the working folder, which tests often change."""
    location = os.environ.get("SHIFTMAP_STORE")
    from_environment = location and _resolve_location(location, config.invocation_params.dir)
    flagged = config.getoption("shiftmap_store") and _read_setting(config, "store")
    return (
        flagged
        or from_environment
        or _read_setting(config, "store")
        or config.rootpath / DEFAULT_PATH
    )


def _read_setting(config: pytest.Config, name: str) -> str | Path | None:
    if location := config.getoption(f"shiftmap_{name}"):
        return _resolve_location(location, config.invocation_params.dir)
    location = config.getini(f"shiftmap_{name}")
    return _resolve_location(location, config.rootpath) if location else None


def _resolve_location(location: str, folder: Path) -> str | Path:
    return location if is_like_url(location) else folder / Path(location).expanduser()
