"""Import paths of earlier releases, which lead to where their code is now."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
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
