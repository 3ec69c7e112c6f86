"""The machine's GPUs, found without loading torch."""

import os
import subprocess
from typing import NamedTuple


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
    for selector in dict.fromkeys(part.strip() for part in allowed.split(",")):
        if selector not in names and not selector.startswith(("GPU-", "MIG-")):
            break  # CUDA, too, ignores everything from the first invalid entry on
        gpus.append(Gpu(selector, names.get(selector, selector)))
    return gpus


def device_order() -> str:
    """What the selectors count in: the driver numbers GPUs by bus, and CUDA in its own order."""
    default = "FASTEST_FIRST" if "CUDA_VISIBLE_DEVICES" in os.environ else "PCI_BUS_ID"
    return os.environ.get("CUDA_DEVICE_ORDER", default)


def _driver_gpus() -> dict[str, str]:
    query = ["nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = (line.partition(",") for line in listing.stdout.splitlines())
    return {index.strip(): name.strip() for index, _, name in rows if index.strip().isdigit()}
