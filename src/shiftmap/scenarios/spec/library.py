"""The scenarios that come with shiftmap."""

from importlib.resources import files

from shiftmap.scenarios.spec.scenario import Scenario

_FOLDER = files("shiftmap.scenarios.spec") / "shipped"


def shipped_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _FOLDER.iterdir())


def shipped(name: str) -> Scenario:
    return Scenario.from_yaml((_FOLDER / f"{name}.yaml").read_text("utf-8"), name)
