"""Checks as JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from shiftmap.core.text import printable
from shiftmap.report.result import Check


def to_junit(checks: Sequence[Check], summary: str, *, gated: bool, seconds: float) -> str:
    """Write a test case for each check. What could not be decided is never shown as passing."""
    elements = {
        "failed": "failure",
        "unusable": "error",
        "undecided": "error" if gated else "skipped",
    }
    counts = Counter(elements.get(check.status) for check in checks)
    totals = {
        "name": "shiftmap",
        "tests": str(len(checks)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "time": f"{seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped=str(counts["skipped"]))
    for place, check in enumerate(checks):
        case = SubElement(suite, "testcase", classname="shiftmap", name=printable(check.name))
        # The checks share one piece of work, and dashboards add up their times.
        case.set("time", "0" if place else totals["time"])
        if element := elements.get(check.status):
            reason = printable(check.reason)
            SubElement(case, element, message=reason).text = reason
    SubElement(suite, "system-out").text = summary
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
