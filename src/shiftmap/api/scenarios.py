"""Finding scenarios: in a file, or among those that come with shiftmap."""

from pathlib import Path, PurePath

from shiftmap.core.errors import Error, suggest_name
from shiftmap.core.text import decode
from shiftmap.core.yaml_document import MOST_CHARACTERS
from shiftmap.scenarios.spec.scenario import Scenario, list_shipped, load_shipped

_SUFFIXES = (".yaml", ".yml")


def find_scenario(source: object) -> Scenario | None:
    """Find the scenario that `source` is, or names as a YAML file or a shipped one, if any."""
    if isinstance(source, Scenario):
        return source
    if isinstance(source, str | PurePath) and PurePath(source).suffix.lower() in _SUFFIXES:
        return load_scenario(Path(source))
    if isinstance(source, str) and source in list_shipped() and not Path(source).is_file():
        return load_shipped(source)
    return None


def load_scenario(path: Path) -> Scenario:
    return Scenario.from_yaml(read_spec(path), str(path))


def read_spec(path: Path) -> str:
    """Read a YAML file's text, unless it is too long to be a spec."""
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MOST_CHARACTERS + 1)
    except OSError as cause:
        fix = "check the path; `shiftmap scenarios` lists the scenarios that need no file"
        message = f"cannot read it: {cause.strerror}"
        raise Error(message, code="not_found", place=str(path), fix=fix) from None
    if len(data) > MOST_CHARACTERS:
        message = f"it passes the limit of {MOST_CHARACTERS:,} bytes"
        raise Error(message, code="too_large", place=str(path), fix="use a dataset for this much")
    return decode(data, str(path))


def shipped_scenarios() -> list[Scenario]:
    return list(map(load_shipped, list_shipped()))


def copy_scenario(name: str, destination: Path | None = None) -> Path:
    """Write a shipped scenario to a new file, by default NAME.yaml."""
    names = list_shipped()
    if name not in names:
        fix = suggest_name(name, names, f"use one of: {', '.join(names)}")
        raise Error(f"there is no scenario {name!r}", code="not_found", fix=fix)
    path = destination or Path()
    path = path / f"{name}.yaml" if path.is_dir() else path
    if path.suffix.lower() not in _SUFFIXES:
        raise Error("a spec's name ends in .yaml", place=str(path), fix=f"use {path}.yaml")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(load_shipped(name).to_yaml())
    except OSError as cause:
        fix = f"name a new file: shiftmap scenarios {name} FILE.yaml"
        raise Error(f"cannot write it: {cause.strerror}", place=str(path), fix=fix) from None
    return path
