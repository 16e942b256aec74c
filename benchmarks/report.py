"""Writing a large HTML report, its size, and the time from opening it to its first rows."""

import statistics
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import SHIFTMAP, header, row, side_by_side
from tests.browser import launched, opened

# Notes the first frame that is drawn with rows in it.
WATCH = """new MutationObserver((_, observer) => {
    if (!document.querySelector(".list li")) return;
    observer.disconnect();
    requestAnimationFrame(() => document.body.dataset.firstRows = performance.now());
}).observe(document, { childList: true, subtree: true })"""


def first_rows(browser, path):
    with opened(browser) as tab:
        tab.page.add_init_script(WATCH)
        tab.page.goto(path.as_uri())
        return float(tab.page.locator("[data-first-rows]").get_attribute("data-first-rows")) / 1000


def main():
    header("Input", "Compare and write", "File", "First rows")
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        path = Path(folder) / "report.html"
        for shape, count in (("long", 100_000), ("short", 1_000_000)):
            command = [*SHIFTMAP, "compare", inputs.results(shape, count)[0], "-o", path]
            (written,) = side_by_side([command], rounds=3)
            row(
                f"{count:,} {shape} rows",
                f"{written.seconds:.1f} s",
                f"{path.stat().st_size / 1e6:.1f} MB",
                f"{statistics.median(first_rows(browser, path) for _ in range(5)):.2f} s",
            )


if __name__ == "__main__":
    main()
