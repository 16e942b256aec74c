"""Did a change of model or prompt move behaviour beyond noise, where, and why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from shiftmap.core.version import VERSION

if TYPE_CHECKING:
    from shiftmap.api.compare import compare, read
    from shiftmap.api.run import arun, run
    from shiftmap.core.errors import Error
    from shiftmap.core.options import Policy
    from shiftmap.core.run import Run
    from shiftmap.evaluation.job import aevaluate, evaluate
    from shiftmap.report.report import Report
    from shiftmap.scenarios.spec.scenario import Scenario
    from shiftmap.store.store import Store

__version__ = VERSION
__all__ = [
    "Error",
    "Policy",
    "Report",
    "Run",
    "Scenario",
    "Store",
    "aevaluate",
    "arun",
    "compare",
    "evaluate",
    "read",
    "run",
]

# Loaded on first use: Polars and SQLAlchemy would add half a second to `--help` and to pytest.
_HOMES = {
    "Error": "core.errors",
    "Policy": "core.options",
    "Report": "report.report",
    "Run": "core.run",
    "Scenario": "scenarios.spec.scenario",
    "Store": "store.store",
    "aevaluate": "evaluation.job",
    "arun": "api.run",
    "compare": "api.compare",
    "evaluate": "evaluation.job",
    "read": "api.compare",
    "run": "api.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'shiftmap' has no attribute {name!r}")
    found = getattr(import_module(f"shiftmap.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("shiftmap.report.interfaces").word_for_python(found)
        found.__module__ = __name__  # where pickle looks for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
