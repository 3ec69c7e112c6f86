"""What a job asks of Slurm, in the terms of Snakemake's executor plugin."""

import subprocess
from collections.abc import Callable
from typing import Any

from biasbound.errors import ResourceError
from biasbound.pipeline.config.slurm import SlurmConfig

# Slurm counts these against a job: the two Snakemake processes that start it, and CUDA's libraries.
_LAUNCHERS_MB, _CUDA_MB = 500, 2500


def overhead_mb(uses_gpu: bool) -> int:
    return _LAUNCHERS_MB + (_CUDA_MB if uses_gpu else 0)


def requests(slurm: SlurmConfig, gpus: Callable[[Any], int]) -> dict[str, Any]:
    """A rule's resources. `gpus(wildcards)` is 1 for a job that uses a GPU, and otherwise 0."""

    def by_device(with_gpu: str | None, without: str | None) -> Callable[[Any], str | None]:
        return lambda wildcards: with_gpu if gpus(wildcards) else without

    resources: dict[str, Any] = (
        {"gres": by_device(slurm.gres, None)} if slurm.gres else {"gpu": gpus}
    )
    if slurm.account:
        resources["slurm_account"] = slurm.account
    if gpu_partition := slurm.gpu_partition or slurm.partition:
        resources["slurm_partition"] = by_device(gpu_partition, slurm.partition)
    return resources


def check_for_gpus(slurm: SlurmConfig) -> None:
    """Stop at once where sbatch would refuse every GPU job. If sinfo fails, sbatch will tell."""
    partition = slurm.gpu_partition or slurm.partition
    query = [
        "sinfo",
        "--noheader",
        "--format=%G",
        f"--partition={partition}" if partition else "-a",
    ]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return
    if "gpu" not in listing.stdout:
        where = f"in the partition {partition}" if partition else "on this cluster"
        raise ResourceError(
            f"Slurm lists no GPU {where}. Set execution.device to cpu, or name a partition "
            "with GPUs in execution.slurm.gpu_partition"
        )
