"""The machine's GPUs, found without loading torch, and their assignment to local jobs."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout


class Gpu(NamedTuple):
    selector: str  # the value of CUDA_VISIBLE_DEVICES that leaves only this one
    name: str


def visible_gpus() -> list[Gpu]:
    """The driver's GPUs, narrowed by CUDA_VISIBLE_DEVICES."""
    names = _driver_gpus()
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None or not names:
        return [Gpu(index, name) for index, name in names.items()]
    gpus = []
    for selector in (part.strip() for part in allowed.split(",")):
        if selector not in names and not selector.startswith(("GPU-", "MIG-")):
            break  # CUDA, too, ignores everything from the first invalid entry on
        gpus.append(Gpu(selector, names.get(selector, selector)))
    return gpus


@contextmanager
def gpu_slot(gpus: Sequence[Gpu], jobs_per_gpu: int, lock_folder: Path) -> Iterator[Gpu]:
    """Wait for a free slot and hold it. Every GPU gets one job before any gets a second."""
    lock_folder.mkdir(parents=True, exist_ok=True)
    while True:
        for slot in range(jobs_per_gpu):
            for gpu in gpus:
                lock = FileLock(lock_folder / f"{gpu.selector.replace('/', '_')}-{slot}.lock")
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    continue
                try:
                    yield gpu
                finally:
                    lock.release()
                return
        time.sleep(0.2)


def _driver_gpus() -> dict[str, str]:
    if shutil.which("nvidia-smi") is None:
        return {}
    query = ["nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = (line.partition(",") for line in listing.stdout.splitlines())
    return {index.strip(): name.strip() for index, _, name in rows if name}
