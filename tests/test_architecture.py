"""The rules of docs/architecture.md that import-linter's layers do not hold."""

import ast
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import shiftmap

SOURCE = Path(shiftmap.__file__).parent
MOST_FILES_IN_A_FOLDER = 15


def find_type_names(module):
    """The public classes and type aliases that a file defines. An alias is named in CamelCase."""
    for node in ast.parse(module.read_text(encoding="utf-8")).body:
        match node:
            case ast.ClassDef(name=name) if not name.startswith("_"):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if name[0].isupper() and not name.isupper():
                    yield name


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("shiftmap", cache_dir=None)
    imports = {
        module: sorted(graph.find_modules_directly_imported_by(module))
        for module in sorted(graph.modules - {"shiftmap"})  # which loads its names on first use
    }
    assert "shiftmap.api.run" in imports
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as cycle:
        pytest.fail(" imports ".join(reversed(cycle.args[1])), pytrace=False)


def test_no_public_type_name_is_defined_twice():
    homes = defaultdict(list)
    for module in SOURCE.rglob("*.py"):
        for name in set(find_type_names(module)):
            homes[name].append(module.relative_to(SOURCE).as_posix())
    assert "Policy" in homes
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_no_folder_has_too_many_files():
    counts = Counter(
        path.parent.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    )
    assert {name: count for name, count in counts.items() if count > MOST_FILES_IN_A_FOLDER} == {}
