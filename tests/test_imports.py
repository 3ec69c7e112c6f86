"""Imports point down the layers and form no cycle."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "biasbound"
# A package may import only those of a lower level.
LEVELS = {
    "support": 0,
    "tasks": 1,
    "laws": 1,
    "spaces": 2,
    "certificates": 2,
    "report": 3,
    "pipeline": 4,
    "studies": 5,
    "cli": 5,
    "__main__": 6,
}
# The other studies that each may import.
BUILDS_ON = {
    "table2": {"table1"},
    "estimator_error": {"table1"},
    "zoo": {"table1", "table2"},
    "architectures": {"table2"},
    "drawn": {"bounds"},
    "picked": {"bounds", "drawn"},
}


def imported_by(source, module):
    """Every dotted name that an import statement mentions, wherever it stands."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = module.split(".")[: -node.level] if node.level else []
            base = ".".join(filter(None, [*anchor, node.module]))
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


@cache
def imports():
    """(importer, imported) within the package. Its own `__init__` only lists the public names."""
    from biasbound import HOMES

    files = {".".join(p.relative_to(SOURCE).with_suffix("").parts): p for p in SOURCE.rglob("*.py")}
    del files["__init__"]
    homes = {name: name for name in files} | HOMES
    return {
        (module, homes[name.removeprefix("biasbound.")])
        for module, path in files.items()
        for name in imported_by(path.read_text("utf-8"), f"biasbound.{module}")
        if name.startswith("biasbound.") and name.removeprefix("biasbound.") in homes
    }


def test_imports_point_down():
    def is_allowed(*modules):
        importer, imported = (module.partition(".")[0] for module in modules)
        return importer == imported or LEVELS[importer] > LEVELS[imported]

    assert ("cli.results", "cli.plot") in imports()  # a late import, so the walk sees those
    assert {pair for pair in imports() if not is_allowed(*pair)} == set()


def test_only_studies_import_a_study_and_only_one_that_they_build_on():
    pairs = [(a.split("."), b.split(".")) for a, b in imports() if b.startswith("studies.")]
    assert {importer[0] for importer, _ in pairs} == {"studies"}
    for (_, importer, *_), (_, imported, *_) in pairs:
        assert importer in ("config", imported) or imported in BUILDS_ON.get(importer, ()), importer


def test_imports_form_no_cycle():
    sorter = TopologicalSorter()
    for importer, imported in imports():
        sorter.add(importer, imported)
    sorter.prepare()  # raises CycleError, which names the modules


def test_relative_and_type_checking_imports_are_seen():
    source = "if TYPE_CHECKING:\n    from ..cli import main\n"
    assert "biasbound.cli.main" in imported_by(source, "biasbound.laws.fit")
