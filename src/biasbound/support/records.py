"""Stored artifacts: JSON records and array files, each naming its format and version."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biasbound.support.atomic import atomic_path, write_text
from biasbound.support.errors import ArtifactError

FORMAT_VERSION = 1
RECORD = "record.json"  # the result of a job, in its folder
Record = dict[str, Any]

# Strict JSON has no infinity, and bits can be infinite. A tag keeps the number apart from text.
_NON_FINITE = "$float"


def write_record(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Store `content`, which may hold NumPy values and non-finite floats, as strict JSON."""
    stored = {"format": f"biasbound/{kind}", "version": FORMAT_VERSION, "content": _plain(content)}
    write_text(path, json.dumps(stored, allow_nan=False) + "\n")


def read_record(path: Path) -> Record:
    try:
        stored = json.loads(path.read_bytes(), object_hook=_restore_non_finite)
        version, content = stored["version"], stored["content"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ArtifactError(f"{path} is not a readable record: {error}") from None
    _check_version(path, version)
    return content


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    import numpy as np

    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def read_arrays(path: Path) -> dict[str, Any]:
    import numpy as np

    try:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        version = int(arrays.pop("format_version"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ArtifactError(f"{path} is not a readable array file: {error}") from None
    _check_version(path, version)
    return arrays


class NewerFormatError(ArtifactError):
    """An intact artifact from a later release. It must be left alone, not rebuilt."""


def _check_version(path: Path, version: Any) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade biasbound"
        )
    if version != FORMAT_VERSION:
        raise ArtifactError(f"{path} has the unknown format version {version!r}")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {_NON_FINITE: str(value)}
    return value


def _restore_non_finite(stored: dict[str, Any]) -> Any:
    return float(stored[_NON_FINITE]) if stored.keys() == {_NON_FINITE} else stored
