"""Where a store is: from what the user typed to a URL, and a name that is safe to print."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from shiftmap.core.errors import Error

DEFAULT_PATH = Path(".shiftmap", "store.db")
_FORMS = "give a file's path, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


@dataclass(frozen=True)
class StoreLocation:
    """A store's address. Its `name` holds no password."""

    name: str
    url: URL = field(repr=False)
    path: Path | None = None  # None for PostgreSQL

    @property
    def files(self) -> list[Path]:
        path = self.path
        return [path.with_name(path.name + end) for end in ("", "-wal", "-shm")] if path else []

    def without_secrets(self, text: str) -> str:
        query = self.url.normalized_query
        secrets = [self.url.password, *query.get("password", ()), *query.get("sslpassword", ())]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


def locate(location: str | os.PathLike[str] | None) -> StoreLocation:
    """Read a path or a URL, which is by default $SHIFTMAP_STORE or `DEFAULT_PATH`."""
    text = os.fspath(location or os.environ.get("SHIFTMAP_STORE") or DEFAULT_PATH)
    text = text.removeprefix("sqlite:///")
    if is_like_url(text):
        return _locate_server(text)
    if text == ":memory:":
        raise _unreadable("a store cannot be kept in memory", _FORMS)
    path = Path(text).expanduser().resolve()
    return StoreLocation(text, URL.create("sqlite", database=str(path)), path)


def is_like_url(text: str) -> bool:
    """Say if a URL was meant: a mistyped one must not become a folder named after its password."""
    return ":/" in text[2:] or "password=" in text


def _locate_server(text: str) -> StoreLocation:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise _unreadable("cannot read the store's URL", _FORMS) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise _unreadable(f"a store cannot be kept in {url.get_backend_name()}", _FORMS)
    if "@" in f"{url.host}{url.database}":
        raise _unreadable("the store's URL has more than one @", "in a password, write @ as %40")
    name = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    return StoreLocation(name.render_as_string(), url.set(drivername="postgresql+psycopg"))


def _unreadable(message: str, fix: str) -> Error:
    return Error(message, code="invalid_store", fix=fix)


def list_store_files(location: str | os.PathLike[str] | None) -> list[Path]:
    """List a store's files, which a report must never be written over."""
    return locate(location).files


def make_folder(folder: Path) -> None:
    """Make a folder if it is missing. Git is told to pass over a `.shiftmap` that we make."""
    is_ours = folder.name == DEFAULT_PATH.parent.name and not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_ours:
        (folder / ".gitignore").write_text("*\n")
