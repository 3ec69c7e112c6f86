"""CIFAR-10, from the binary archive, which needs no unpickling."""

from pathlib import Path

import numpy as np

from biasbound.support.errors import DataError
from biasbound.tasks.archives import read_members
from biasbound.tasks.images import Split, image_task
from biasbound.tasks.task import Task

_ARCHIVES = ("cifar-10-binary.tar.gz", "cifar-10-binary.tar.xz")
_MOST_BYTES = 190_000_000
_RECORD_BYTES = 1 + 3 * 32 * 32


def load(folder: Path, *, train: int | None = None, test: int | None = None) -> Task:
    """The first `train` and `test` images, by default all."""
    path = next(filter(Path.exists, (folder / name for name in _ARCHIVES)), folder / _ARCHIVES[0])
    members = read_members(path, ".bin", _MOST_BYTES)
    training = _split(path, members, [f"data_batch_{number}" for number in range(1, 6)])
    return image_task("cifar10", training, _split(path, members, ["test_batch"]), train, test)


def _split(path: Path, members: dict[str, bytes], batches: list[str]) -> Split:
    parts = []
    for batch in batches:
        flat = members.pop(f"{batch}.bin", b"")  # as in MXNet's archive
        content = members.pop(f"cifar-10-batches-bin/{batch}.bin", flat)
        if not content or len(content) % _RECORD_BYTES:
            raise DataError(f"{path} holds no whole {batch}.bin")
        parts.append(np.frombuffer(content, np.uint8).reshape(-1, _RECORD_BYTES))
    records = np.concatenate(parts)
    return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0].astype(np.int64)
