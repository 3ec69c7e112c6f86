"""What a job asks of the machine or the cluster, as the values of a rule's directives."""

import math
from collections.abc import Callable
from typing import Any

from biasbound.pipeline import slurm
from biasbound.pipeline.config.run import ExecutionConfig
from biasbound.pipeline.orders import Hardware
from biasbound.pipeline.plan import Cost

_CORES_PER_GPU = 20  # a cautious figure for a GPU's speed, for time limits
_MOST_THREADS_BESIDE_A_GPU = 2


class Resources:
    """`cost(wildcards)` is that of the job with these wildcards."""

    def __init__(
        self, execution: ExecutionConfig, hardware: Hardware, cost: Callable[[Any], Cost]
    ) -> None:
        self._execution, self._hardware, self._cost = execution, hardware, cost

    def of_a_job(self) -> dict[str, Any]:
        place: dict[str, Any] = {"gpu": self._gpus}
        if self._execution.cluster:
            place = slurm.requests(self._execution.slurm, self._gpus)
        return {**place, "mem_mb": self._memory, "runtime": self._minutes}

    def totals(self) -> dict[str, int]:
        """Snakemake limits nothing that it has no total for. A cluster must not inherit these."""
        slots = len(self._hardware.gpus) * self._execution.jobs_per_gpu
        totals = {"mem_mb": self._hardware.memory_mb, "gpu": slots}
        return {} if self._execution.cluster else {k: v for k, v in totals.items() if v}

    def threads(self, wildcards: Any) -> int:
        threads = self._cost(wildcards).threads
        return min(threads, _MOST_THREADS_BESIDE_A_GPU) if self._gpus(wildcards) else threads

    def _gpus(self, wildcards: Any) -> int:
        return int(self._hardware.device_for(self._cost(wildcards)) != "cpu")

    def _memory(self, wildcards: Any, attempt: int) -> int:
        wanted = self._cost(wildcards).memory_mb
        if self._execution.cluster:
            wanted += slurm.overhead_mb(uses_gpu=bool(self._gpus(wildcards)))
        wanted *= attempt
        return min(wanted, self._hardware.memory_mb or wanted)

    def _minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Generous, since a job that outlasts its request is killed."""
        cores = _CORES_PER_GPU if self._gpus(wildcards) else threads
        return math.ceil(30 + 2 * self._cost(wildcards).core_minutes / cores) * attempt
