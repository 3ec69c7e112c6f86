"""A receipt says what an artifact holds and what it was made from. It is written last."""

import os
import platform
import resource
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import biasbound
from biasbound.pipeline.digests import file_digest
from biasbound.support.errors import ArtifactError
from biasbound.support.records import NewerFormatError, data_digest, read_typed, write_record

RECEIPT = ".receipt.json"
_LIBRARIES = ("numpy", "scipy", "torch", "timm", "matplotlib")


@dataclass(frozen=True)
class Provenance:
    commit: str | None
    date: str
    seconds: float
    threads: int
    device: str
    versions: dict[str, str]
    cpu_seconds: float | None = None  # of the whole process, its start included
    peak_mb: int | None = None


@dataclass(frozen=True)
class Receipt:
    """docs/workflow.md describes the fields."""

    rule: str
    name: str
    key: str
    recipe: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    files: dict[str, str]
    modules: dict[str, str]
    provenance: Provenance
    loaded: dict[str, str] = field(default_factory=dict)
    stage: str | None = None
    adopted: list[dict[str, Any]] | None = None

    @property
    def digest(self) -> str:
        """Of the artifact's content."""
        return data_digest(self.files)

    def is_made_from(self, inputs: Mapping[str, str]) -> bool:
        """Whether each of these inputs, by label, had this digest when the artifact was made."""
        return inputs.items() <= self.inputs.items()


def write_receipt(folder: Path, receipt: Receipt) -> None:
    write_record(folder / RECEIPT, "receipt", receipt)


def read_receipt(folder: Path) -> Receipt | None:
    """`None` where there is none that can be read."""
    try:
        return read_typed(folder / RECEIPT, Receipt)
    except NewerFormatError:
        raise
    except ArtifactError:
        return None


def intact_receipt(folder: Path, key: str | None = None) -> Receipt | None:
    """The folder's receipt, if every file that it lists is unchanged, and it has any given key."""
    receipt = read_receipt(folder)
    if receipt is None or key not in (None, receipt.key):
        return None
    try:
        found = {name: file_digest(folder / name) for name in receipt.files}
    except OSError:
        return None
    return receipt if found == receipt.files else None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def current_commit() -> str | None:
    """Of the checkout that holds this package. Without git, the environment can name it."""
    if named := os.environ.get("BIASBOUND_COMMIT"):
        return named
    checkout = Path(biasbound.__file__).parents[2]
    if not (checkout / ".git").exists():
        return None
    describe = ["git", "describe", "--always", "--abbrev=12", "--dirty", "--exclude=*"]
    try:
        result = subprocess.run(describe, cwd=checkout, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return result.stdout.strip()


def provenance(commit: str | None, seconds: float, threads: int) -> Provenance:
    """Of the work that this process has done: only libraries that it loaded are listed."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    cuda = sys.modules["torch"].cuda if "torch" in loaded else None
    device = cuda.get_device_name() if cuda and cuda.is_initialized() else "CPU"
    versions = {"biasbound": biasbound.__version__, "python": platform.python_version(), **loaded}
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    used = round(usage.ru_utime + usage.ru_stime, 2), peak_bytes // 10**6
    return Provenance(commit, now(), round(seconds, 2), threads, device, versions, *used)
