"""Import paths of earlier releases, which lead to where their code is now."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# Old module: new module, both within `biasbound`.
MOVED = {
    "certificates.study.fine_tuning": "certificates.study.recipes",
    "certificates.study.layers": "certificates.study.training",
    "certificates.study.published_recipe": "certificates.study.recipes",
    "certificates.study.stable_recipe": "certificates.study.recipes",
    "certificates.study.steps": "certificates.study.training",
    "checks": "support.checks",
    "cli.fitted_bits": "cli.measure",
    "cli.kernel_bits": "cli.measure",
    "cli.network_bits": "cli.measure",
    "errors": "support.errors",
    "laws.compression": "laws.likelihood",
    "pipeline.atomic": "support.atomic",
    "pipeline.claims": "pipeline.upkeep.superseded",
    "pipeline.devices": "support.devices",
    "pipeline.gpus": "support.gpus",
    "pipeline.records": "support.records",
    "progress": "support.progress",
    "report.bits.model_curves": "report.bits.table2",
    "report.bounds.data_free": "report.bounds.tables",
    "report.bounds.ratios": "report.bounds.tables",
    "spaces.kernel.accuracy": "laws.kernel_law",
    "spaces.kernel.checkpoint": "spaces.kernel.descent",
    "spaces.kernel.plans": "spaces.kernel.strategies",
    "spaces.kernel.solved_law": "laws.kernel_law",
    "spaces.network.graphs": "support.cuda_graphs",
    "spaces.network.plain": "spaces.network.methods",
    "spaces.network.precision": "support.torch_state",
    "spaces.network.state": "support.torch_state",
    "spaces.zoo.factories": "spaces.zoo.trainer",
    "tasks.files.header": "tasks.files.layout",
    "tasks.files.idx": "tasks.files.arrays",
}
# By today's module: each name that it, or a module that leads to it, once had, and where that is.
MOVED_NAMES = {
    "certificates.study.splits": {"Points": "certificates.study.splits.Examples"},
    "cli.main": {"app": "cli.app.app", "init": "cli.app.init"},
    "cli.results": {"counted": "cli.output.counted"},
    "laws.kernel_law": {"tilts_for": "laws.error_curve.tilts_for"},
    "spaces.kernel.cost": {"describe_bytes": "support.devices.describe_bytes"},
    "spaces.kernel.descent_state": {"flushed_subnormals": "support.torch_state.flushed_subnormals"},
    "spaces.kernel.runtime": {
        "memory_budget": "support.solvers.memory_budget",
        "solver_context": "support.solvers.solver_context",
    },
    "spaces.kernel.strategies": {"Plan": "spaces.kernel.strategies.Strategy"},
    "tasks.download": {"fetch_dataset": "tasks.registry.fetch_dataset"},
    "tasks.files.layout": {
        "cell_at": "tasks.files.layout._cell_at",
        "filled_width": "tasks.files.layout._filled_width",
        "is_comment": "tasks.files.layout._is_comment",
    },
    "tasks.image_folder": {"read_image_folder": "tasks.image_array.read_image_folder"},
}
_PREFIX = "biasbound."


class MovedModules:
    """An import hook that comes last, so it is asked only for modules that have no file."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        is_moved = name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in MOVED
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__
        sys.modules[old] = import_module(_PREFIX + MOVED[old.removeprefix(_PREFIX)])


class MovedNames:
    """An import hook that comes first, and lets the modules of `MOVED_NAMES` answer to those names.

    An alias in the module itself would import the name's new home, and so change the keys of jobs.
    """

    def find_spec(self, name: str, path: Any = None, *_: Any, **__: Any) -> ModuleSpec | None:
        if not name.startswith(_PREFIX) or name.removeprefix(_PREFIX) not in MOVED_NAMES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _WithMovedNames(name, spec.loader.path)
        return spec


class _WithMovedNames(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = partial(_moved_name, spec.name)
        return module


def _moved_name(module: str, name: str) -> Any:
    if (place := MOVED_NAMES[module.removeprefix(_PREFIX)].get(name)) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, current = place.rpartition(".")
    return getattr(import_module(_PREFIX + home), current)
