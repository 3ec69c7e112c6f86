"""Which device tensor code runs on, and how much memory it has."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from biasbound.support.errors import ResourceError, SettingError
from biasbound.support.gpus import visible_gpus

if TYPE_CHECKING:
    import torch

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def resolve_device(device: str | torch.device | None = None) -> torch.device:
    """`None` and "auto" give CUDA when there is one, else the CPU. Other requests are binding."""
    import torch

    if device is None or device == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        _warn_of_unusable_gpu()
        return torch.device("cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise SettingError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
    if chosen.type == "cpu":
        return chosen
    # torch counts the driver's devices even if that driver is too old for it.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (chosen.index or 0) >= count:
        raise ResourceError(
            f"device {str(device)!r} was asked for, but torch {torch.__version__} sees "
            f"{count} CUDA devices. Check the driver and "
            "CUDA_VISIBLE_DEVICES, or choose the device 'cpu'"
        )
    return chosen


def describe_device(device: torch.device) -> str:
    """The hardware's name, for provenance."""
    import torch

    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def total_memory() -> int:
    """Bytes of main memory, within the limit of a container or of a scheduler's allocation."""
    import psutil

    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def free_memory(device: torch.device) -> int:
    """Bytes that new tensors on `device` can take now."""
    import psutil
    import torch

    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return min(psutil.virtual_memory().available, total_memory())


def describe_bytes(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"


def _cgroup_limits() -> Iterator[int]:
    """Of this process's control groups and all above them, in both versions' layouts."""
    groups = {Path("/")}
    with suppress(OSError):
        groups |= {Path(line.split(":", 2)[-1]) for line in _OWN_CGROUPS.read_text().splitlines()}
    for name in {str(each).lstrip("/") for group in groups for each in (group, *group.parents)}:
        files = _CGROUPS / name / "memory.max", _CGROUPS / "memory" / name / "memory.limit_in_bytes"
        for file in files:
            with suppress(OSError, ValueError):
                yield int(file.read_text())


def _warn_of_unusable_gpu() -> None:
    if gpus := visible_gpus():
        warnings.warn(
            f"{gpus[0].name} is present, but this build of torch cannot use it; running on the "
            "CPU. Install a CUDA build of torch that matches the driver",
            stacklevel=3,
        )
