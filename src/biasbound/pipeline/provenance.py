"""Where, when and with what an artifact was made."""

import os
import platform
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import biasbound
from biasbound.support.records import Record

_LIBRARIES = ("numpy", "scipy", "torch", "matplotlib")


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


def provenance(commit: str | None, seconds: float, threads: int) -> Record:
    """Of the work that this process has done: only libraries that it loaded are listed."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    cuda = sys.modules["torch"].cuda if "torch" in loaded else None
    return {
        "commit": commit,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 2),
        "threads": threads,
        "device": cuda.get_device_name() if cuda and cuda.is_initialized() else "CPU",
        "versions": {
            "biasbound": biasbound.__version__,
            "python": platform.python_version(),
            **loaded,
        },
    }
