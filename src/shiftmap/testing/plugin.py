"""The pytest plugin. Every pytest run loads this file, so it imports nothing heavy until asked."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from shiftmap.testing.evaluator import Evaluator

# Notes travel on a test's report, which is how xdist's workers reach the process that writes.
_NOTES = "shiftmap_notes"
_EVALUATOR = pytest.StashKey["Evaluator"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shiftmap")
    group.addoption(
        "--shiftmap-accept",
        action="store_true",
        help="Make each evaluation that is good enough the baseline, in the baseline file too.",
    )
    group.addoption("--shiftmap-version", metavar="TAG", help="Tag the stored runs.")
    group.addoption("--shiftmap-report", metavar="FILE", help="Append the reports, in Markdown.")
    store = "Where runs are kept. Default: $SHIFTMAP_STORE, else in the rootdir."
    for name, metavar, words in (
        ("baseline", "FILE", "The exported baselines to compare with."),
        ("store", "PATH|URL", store),
    ):
        group.addoption(f"--shiftmap-{name}", metavar=metavar, help=words)
        parser.addini(f"shiftmap_{name}", words)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Summary(config), "shiftmap-summary")


@pytest.fixture
def shiftmap_evaluate(request: pytest.FixtureRequest) -> "Evaluator":
    """`shiftmap.evaluate`, named after the test, which it fails unless the result has passed.

    In an async test, `await shiftmap_evaluate.aio(...)`.
    """
    from shiftmap.testing.evaluator import Evaluator

    evaluator = request.node.stash[_EVALUATOR] = Evaluator(request.node)
    return evaluator


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if (evaluator := item.stash.get(_EVALUATOR, None)) and evaluator.notes:
        setattr(report, _NOTES, evaluator.notes)
        evaluator.notes = []
    return report


class _Summary:
    """Gathers every test's notes, and at the end writes the report and the baseline file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._notes: list[dict[str, Any]] = []
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._notes += getattr(report, _NOTES, ())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._notes:
            return
        from shiftmap.core.errors import Error
        from shiftmap.report.render.markdown import join_reports
        from shiftmap.testing.evaluator import keep_accepted

        notes = sorted(self._notes, key=lambda note: (note["passed"], note["name"]))
        self._lines = [note["line"] for note in notes]
        try:
            if file := self._config.getoption("shiftmap_report"):
                path = Path(self._config.invocation_params.dir, file)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a", encoding="utf-8") as opened:
                    opened.write(join_reports([note["markdown"] for note in notes]))
            self._lines += keep_accepted(self._config, notes)
        except (Error, OSError) as error:
            self._lines.append(f"error: {error}")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines:
            terminalreporter.section("shiftmap")
            for line in self._lines:
                terminalreporter.line(line)
