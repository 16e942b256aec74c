"""The published JSON Schemas. Rewrite them with: python -m tests.test_schemas"""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from shiftmap.api.suite import WrittenSuite
from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.evaluation.result import Evaluation
from shiftmap.scenarios.sections.result import Map

FOLDER = Path(__file__).parents[1] / "docs/schemas"
RESULTS = {"compare": Comparison | Comparisons, "map": Map, "evaluation": Evaluation}
MODELS = RESULTS | {"suite": WrittenSuite}


def schema_text(name):
    mode = "serialization" if name in RESULTS else "validation"
    schema = TypeAdapter(MODELS[name]).json_schema(mode=mode)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1) + "\n"


@pytest.mark.parametrize("name", MODELS)
def test_the_published_schema_is_current(name):
    assert (FOLDER / f"{name}.schema.json").read_text() == schema_text(name)


if __name__ == "__main__":
    for name in MODELS:
        (FOLDER / f"{name}.schema.json").write_text(schema_text(name))
