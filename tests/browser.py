"""A real browser for tests. Import the fixtures `chromium` and `tab`, and mark the tests heavy."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest

_LOOPBACK = ("127.0.0.1", "localhost")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@dataclass
class Tab:
    """A Playwright page, and what went wrong in it."""

    page: object
    outside: list[str] = field(default_factory=list)  # requests off this machine, all refused
    errors: list[str] = field(default_factory=list)  # uncaught, console, policy, dialogs


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    assert path, "install Debian's chromium, as .ci/services/chromium.sh does"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def opened(browser, *, width=1280, height=800, theme="light", **options):
    viewport = {"width": width, "height": height}
    with browser.new_context(viewport=viewport, color_scheme=theme, **options) as context:
        tab = Tab(context.new_page())

        def is_outside(url):
            parts = urlsplit(url)
            return parts.scheme in ("http", "https") and parts.hostname not in _LOOPBACK

        def refuse(route):
            tab.outside.append(route.request.url)
            route.abort()

        def dismiss(dialog):
            tab.errors.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        context.route(is_outside, refuse)
        tab.page.on("dialog", dismiss)
        tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
        # Chromium reports each breach of a content security policy on the console.
        tab.page.on("console", lambda it: it.type == "error" and tab.errors.append(it.text))
        yield tab


# Not for the session: while Playwright is open its event loop runs, and `asyncio.run` fails.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    """Fails the test on an outside request or an error. Clear `errors` of those you expect."""
    with opened(chromium) as found:
        yield found
        assert found.outside == []
        assert found.errors == []


def settled(page):
    """Wait until a report's item browser shows its current view, and return it."""
    browser = page.locator('.browser[aria-busy="false"]')
    browser.wait_for()
    return browser
