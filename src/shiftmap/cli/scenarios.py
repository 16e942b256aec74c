"""`shiftmap scenarios`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from shiftmap.core.text import printable

app = typer.Typer()


@app.command()
def scenarios(
    name: Annotated[str | None, typer.Argument(help="The scenario to copy out.")] = None,
    file: Annotated[Path | None, typer.Argument(help="Where.  [default: NAME.yaml]")] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the specs' JSON Schema.")] = False,
) -> None:
    """List the shipped scenarios, or copy one out as a starting point."""
    from shiftmap.api.scenarios import copy_scenario, shipped_scenarios
    from shiftmap.scenarios.spec.scenario import json_schema

    if schema:
        print(json.dumps(json_schema(), indent=2))
    elif name:
        path = printable(shlex.quote(str(copy_scenario(name, file))))
        print(f"Wrote {path}. Edit it, then check it with:\n  shiftmap run {path} --dry-run")
    else:
        shipped = shipped_scenarios()
        width = max(len(it.name) for it in shipped)
        for it in shipped:
            print(f"{it.name:{width}}  {it.description}")
        print("\nEach has two simulated models, sim:NAME-sound and sim:NAME-flawed.")
        print("  Run one:   shiftmap run access --target sim:access-flawed")
        print("  Copy one:  shiftmap scenarios access my-spec.yaml")
