"""How far a run of Algorithm 1 has come, and the file that keeps it."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.descent_state import DescentState, tensor_shapes
from biasbound.support.errors import ArtifactError
from biasbound.support.records import read_arrays, write_arrays
from biasbound.tasks.task import Task


@dataclass
class Position:
    """The test points before `block` are finished, and those in it have had `epoch` epochs."""

    block: range = range(0)
    epoch: int = 0
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # of the block, from a checkpoint
    laws: dict[int, KernelLaw] = field(default_factory=dict)
    # For each epoch whose law awaits later blocks, in main memory, with a column for each of alpha
    # and A: the two rows of squared errors, then the predictions.
    gathered: dict[int, Tensor] = field(default_factory=dict)

    def gather(self, epoch: int, state: DescentState) -> None:
        of_alpha, of_a = state.parts
        if epoch not in self.gathered:
            shape = 2 + state.n_test, of_a.start + state.n_test
            self.gathered[epoch] = torch.zeros(shape, dtype=torch.float64, device="cpu")
        columns = slice(of_a.start + state.block.start, of_a.start + state.block.stop)
        errors, predicted = self.gathered[epoch][:2], self.gathered[epoch][2:]
        for whole, part in ((errors, state.squared_errors()), (predicted, state.predictions())):
            whole[:, of_alpha], whole[:, columns] = part[:, of_alpha].cpu(), part[:, of_a].cpu()


class Checkpoint:
    """The saved position: plain arrays, tied to the data and settings that made them."""

    def __init__(
        self,
        path: Path,
        seconds: float,
        settings: Mapping[str, Any],
        points: np.ndarray,
        task: Task,
    ) -> None:
        self.path, self.seconds, self.task = path, seconds, task
        self.optimizer, self.last_saved = settings["optimizer"], time.monotonic()
        data = points, task.targets_train, task.targets_test
        digest = hashlib.sha256(json.dumps([settings, [a.shape for a in data]]).encode())
        for array in data:
            digest.update(np.ascontiguousarray(array).data)
        self.fingerprint = digest.hexdigest()

    def save_if_due(self, position: Position, state: DescentState) -> None:
        if time.monotonic() - self.last_saved < self.seconds:
            return
        header = {
            "fingerprint": self.fingerprint,
            "epoch": position.epoch,
            "laws": [law.to_record() for law in position.laws.values()],
            "block": [state.block.start, state.block.stop],
            "gathered": list(position.gathered),
        }
        tensors = state.tensors | {f"gathered_{e}": t for e, t in position.gathered.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        write_arrays(self.path, arrays)
        self.last_saved = time.monotonic()

    def restore(self, wanted: list[int]) -> Position:
        if not self.path.exists():
            return Position()
        arrays = read_arrays(self.path)
        try:
            position = self._position(json.loads(arrays["header"].tobytes()), arrays, wanted)
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, ArtifactError):
                raise
            raise self._unusable(f"is not a checkpoint of gradient descent ({error})") from None
        known = position.laws.keys() | position.gathered.keys()
        # The weights of finished blocks are gone, so they can serve no further epoch.
        passed = [each for each in wanted if each < position.epoch or position.block.start]
        if missing := [epoch for epoch in passed if epoch not in known]:
            at = f"test point {position.block.start:,} and " if position.block.start else ""
            raise self._unusable(
                f"is at {at}epoch {position.epoch} and holds no law for epoch {missing[0]}"
            )
        return position

    def _position(
        self, header: dict[str, Any], arrays: dict[str, np.ndarray], wanted: list[int]
    ) -> Position:
        if header["fingerprint"] != self.fingerprint:
            raise self._unusable("was made with other data or settings")
        task = self.task
        block = range(*header.get("block", [task.n_test]))  # the first release had no blocks
        shapes = tensor_shapes(task.outputs + len(block), task.n_train, self.optimizer)
        return Position(
            block,
            int(header["epoch"]),
            {name: arrays[name].reshape(shape) for name, shape in shapes.items()},
            {law.details["epoch"]: law for law in map(KernelLaw.from_record, header["laws"])},
            {
                epoch: torch.from_numpy(arrays[f"gathered_{epoch}"].reshape(2 + task.n_test, -1))
                for epoch in header.get("gathered", ())
                if epoch in wanted
            },
        )

    def _unusable(self, reason: str) -> ArtifactError:
        return ArtifactError(f"{self.path} {reason}. Remove it or choose another checkpoint path")
