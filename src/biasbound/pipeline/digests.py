"""Digests of plain data and of files. A file is hashed again only when it may have changed."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from biasbound.errors import DataError
from biasbound.pipeline.atomic import write_text

# A file can change again within one tick of a coarse clock, so a young file is never remembered.
_SETTLED_NS = 2_000_000_000
_remembered: dict[str, list[Any]] = {}


def data_digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    status = path.stat()
    identity = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    known = _remembered.get(str(path))
    if known and known[0] == identity:
        return known[1]
    settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if settled:
        _remembered[str(path)] = [identity, digest]
    return digest


def folder_digests(folder: Path) -> dict[str, str]:
    """Every file below `folder` by its relative path, leaving out hidden ones."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in sorted(files)}


def content_digest(path: Path) -> str:
    """Of a user's file or folder."""
    try:
        return data_digest(folder_digests(path)) if path.is_dir() else file_digest(path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None


def load_remembered(cache: Path) -> None:
    with suppress(OSError, ValueError, TypeError):  # a lost cache costs only time
        _remembered.update(json.loads(cache.read_bytes()))


def save_remembered(cache: Path) -> None:
    with suppress(OSError):
        write_text(cache, json.dumps(_remembered))
