import pytest

from tests.browser import chromium, settled, tab  # noqa: F401


@pytest.fixture
def show(tab, tmp_path):  # noqa: F811
    """Opens a page's source from disk, as its reader would."""

    def show(source, address=""):
        path = tmp_path / f"report{len(list(tmp_path.iterdir()))}.html"
        path.write_bytes(source.encode())
        tab.page.goto(path.as_uri() + address)
        settled(tab.page)
        return tab.page

    return show
