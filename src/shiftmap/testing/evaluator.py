"""What the `shiftmap_evaluate` fixture gives a test."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from shiftmap.core.errors import Error
from shiftmap.core.text import printable
from shiftmap.evaluation.baselines import export
from shiftmap.evaluation.job import aevaluate
from shiftmap.evaluation.sections.layout import headline
from shiftmap.report.blocks import Heading, Note
from shiftmap.report.render.markdown import to_markdown
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.store.location import DEFAULT_PATH, is_like_url
from shiftmap.store.store import Store


class Evaluator:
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
        return self._checked(block_on(self._evaluated(positional, keywords)))

    async def aio(self, *positional: Any, **keywords: Any) -> Report:
        __tracebackhide__ = True
        return self._checked(await self._evaluated(positional, keywords))

    async def _evaluated(
        self, positional: Sequence[Any], keywords: dict[str, Any]
    ) -> Report | Error:
        config, own = self._config, keywords.pop("name", None)
        name = f"{self._test} ({own})" if own else self._test
        self._uses[name] += 1
        name += f" #{self._uses[name]}" if self._uses[name] > 1 else ""
        accept = config.getoption("shiftmap_accept")
        defaults = {
            "store": _store(config),
            "version": config.getoption("shiftmap_version"),
            "accept": accept,
            # A test that is being accepted may not be in the file yet.
            "compare_against": None if accept else _setting(config, "baseline"),
            "progress": False,
        }
        keywords = defaults | keywords
        try:
            report = await aevaluate(*positional, name=name, **keywords)
        except Error as error:
            self._note(name, f"error: {error}", None)
            return error
        self._note(name, headline(report.result), report)  # type: ignore[arg-type]
        if report.accepted and _setting(config, "baseline"):
            store = keywords["store"]
            place = store
            if isinstance(store, Store):
                location = store.database.location
                place = location.path or location.url.render_as_string(hide_password=False)
            self.notes[-1] |= {"accepted": report.run_id, "store": place and os.fspath(place)}
        return report

    def _note(self, name: str, words: str, report: Report | None) -> None:
        markdown = ""
        if self._config.getoption("shiftmap_report"):
            markdown = to_markdown(
                [Heading(name), *([Note(words, "bad")] if report is None else report.blocks())]
            )
        line = printable(" ".join(f"{name}: {words}".split()))
        self.notes.append(
            {
                "name": name,
                "passed": bool(report),
                "line": line,
                "markdown": markdown,
            }
        )

    @staticmethod
    def _checked(found: Report | Error) -> Report:
        __tracebackhide__ = True
        if isinstance(found, Error):
            pytest.fail(f"error: {printable(str(found))}", pytrace=False)
        if not found.passed:
            regressed = any(it.status != "passed" for it in found.findings[: bool(found.baseline)])
            hint = "\nIf the change is meant, run pytest with --shiftmap-accept." * regressed
            pytest.fail(found.render() + hint, pytrace=False)
        return found


def keep_accepted(config: pytest.Config, notes: Sequence[Mapping[str, Any]]) -> list[str]:
    """Write the accepted runs to the baseline file, from one process. Gives what to report."""
    accepted = [it for it in notes if "accepted" in it]
    file = _setting(config, "baseline")
    if not (accepted and file):
        return []
    for store in dict.fromkeys(it["store"] for it in accepted):
        export(file, [it["accepted"] for it in accepted if it["store"] == store], store=store)
    return [f"Wrote {len(accepted)} accepted to {file}. Commit it."]


def _store(config: pytest.Config) -> str | Path:
    """Never relative to the working folder, which tests often change."""
    given = os.environ.get("SHIFTMAP_STORE")
    from_environment = given and _placed(given, config.invocation_params.dir)
    flagged = config.getoption("shiftmap_store") and _setting(config, "store")
    return (
        flagged or from_environment or _setting(config, "store") or config.rootpath / DEFAULT_PATH
    )


def _setting(config: pytest.Config, name: str) -> str | Path | None:
    if given := config.getoption(f"shiftmap_{name}"):
        return _placed(given, config.invocation_params.dir)
    given = config.getini(f"shiftmap_{name}")
    return _placed(given, config.rootpath) if given else None


def _placed(given: str, folder: Path) -> str | Path:
    return given if is_like_url(given) else folder / Path(given).expanduser()
