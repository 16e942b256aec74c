"""A real JupyterLab on loopback, with nothing of the user's settings and nothing fetched."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--ServerApp.port_retries=0",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
]


@dataclass
class Lab:
    folder: Path
    port: int
    token: str

    def write(self, name, *cells):
        """Write a notebook, and give the address that opens it by itself."""
        import nbformat

        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = list(map(nbformat.v4.new_code_cell, cells))
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / name)
        return f"http://127.0.0.1:{self.port}/doc/tree/{name}?reset&token={self.token}"

    def open(self, page, name, *cells):
        """Write a notebook, open it, and wait for its kernel."""
        page.set_default_timeout(90_000)
        page.goto(self.write(name, *cells))
        page.get_by_text("(ipykernel) | Idle").wait_for()
        page.locator("#jupyterlab-splash").wait_for(state="detached")


def run_cell(page, position):
    cell = page.locator(".jp-Notebook .jp-Cell").nth(position)
    cell.locator(".cm-content").click()
    page.locator('[data-command="notebook:run-cell-and-select-next"]').first.click()
    return cell


@contextmanager
def serving(home):
    folder = home / "work"
    folder.mkdir()
    for name, settings in _SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        lab = Lab(folder, free.getsockname()[1], secrets.token_hex())
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
        "SHIFTMAP_STORE": "store.db",
    }
    environment = os.environ | {name: str(home / it) for name, it in places.items()}
    command = [sys.executable, "-m", "jupyterlab", f"--port={lab.port}", *_OPTIONS]
    with (home / "log.txt").open("w") as log:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=environment | {"JUPYTER_TOKEN": lab.token},
            stdout=log,
            stderr=log,
        )
    try:
        while not _is_listening(lab.port):
            assert server.poll() is None, (home / "log.txt").read_text()
            time.sleep(0.2)
        yield lab
    finally:
        server.terminate()
        server.wait()


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
