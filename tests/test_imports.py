"""Imports point down the layers and form no cycle; released import paths still work."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from pkgutil import resolve_name

import pytest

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
    "cli": 5,
    "__main__": 6,
}
# All that the README, the docs and the config of release 0.1.0 showed.
RELEASED = [
    *("BiasboundError", "DropoutSpace", "GeneralizedChi2", "KernelSpace", "ModelSpace"),
    *("NetworkSpace", "SampledSpace", "Task", "certify", "fit_losses", "load_task", "rare_tail"),
    "certificates.bound_training.train_for_bound",
    "certificates.certify.certify_each",
    "certificates.certify.holdout_bound",
    "certificates.priors.PRIOR_CHOICES",
    "certificates.priors.random_prior",
    "certificates.study.sensitivity.LocalSensitivity",
    "laws.estimator_error.estimator_error",
    "laws.kernel_law.KernelLaw",
    "laws.published_route.bridge",
    "laws.trained.TrainedLossLaw",
    *(f"laws.upper_bound.{name}" for name in ("classification", "control", "few_shot")),
    "spaces.custom.ModelSpace",
    "spaces.custom.SampledSpace",
    "spaces.kernel.accuracy.error_bits",
    "spaces.kernel.bandwidth.median_distance",
    "spaces.kernel.cost.descent_memory",
    "spaces.kernel.cost.exact_memory",
    "spaces.kernel.descent.DescentSolver",
    "spaces.kernel.kernels.KERNELS",
    "spaces.network.dropout.DropoutSpace",
    *(
        f"spaces.zoo.{m}.build"
        for m in ("cnn", "fully_connected", "lenet", "linear", "prototypical")
    ),
    "spaces.zoo.trainer.train_model",
    "tasks.files.load.load_files",
    "tasks.registry.TASKS",
]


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
    from biasbound.support.moved import MOVED

    files = {".".join(p.relative_to(SOURCE).with_suffix("").parts): p for p in SOURCE.rglob("*.py")}
    del files["__init__"]
    homes = {name: name for name in files} | MOVED | HOMES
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


def test_imports_form_no_cycle():
    sorter = TopologicalSorter()
    for importer, imported in imports():
        sorter.add(importer, imported)
    sorter.prepare()  # raises CycleError, which names the modules


def test_relative_and_type_checking_imports_are_seen():
    source = "if TYPE_CHECKING:\n    from ..cli import main\n"
    assert "biasbound.cli.main" in imported_by(source, "biasbound.laws.fit")


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_path_still_imports(path):
    module, _, name = f"biasbound.{path}".rpartition(".")
    assert resolve_name(f"{module}:{name}") is not None
