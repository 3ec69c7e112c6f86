"""The saved state of Algorithm 1: plain arrays, tied to the data and settings that made them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.kernel_law import KernelLaw
from biasbound.support.errors import ArtifactError
from biasbound.support.records import read_arrays, write_arrays


class Checkpoint:
    def __init__(self, path: Path, settings: Mapping[str, Any], *data: np.ndarray) -> None:
        self.path = path
        digest = hashlib.sha256(json.dumps([settings, [a.shape for a in data]]).encode())
        for array in data:
            digest.update(np.ascontiguousarray(array).data)
        self.fingerprint = digest.hexdigest()

    def save(self, epoch: int, tensors: Mapping[str, Tensor], laws: dict[int, KernelLaw]) -> None:
        records = [law.to_record() for law in laws.values()]
        header = json.dumps({"fingerprint": self.fingerprint, "epoch": epoch, "laws": records})
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        write_arrays(self.path, arrays | {"header": np.frombuffer(header.encode(), np.uint8)})

    def restore(
        self, tensors: Mapping[str, Tensor], wanted: list[int]
    ) -> tuple[int, dict[int, KernelLaw]]:
        """Fill `tensors`; return the epochs done and the laws made so far."""
        if not self.path.exists():
            return 0, {}
        arrays = read_arrays(self.path)
        try:
            header = json.loads(arrays["header"].tobytes())
            if header["fingerprint"] != self.fingerprint:
                raise self._unusable("was made with other data or settings")
            epoch = int(header["epoch"])
            laws = {law.details["epoch"]: law for law in map(KernelLaw.from_record, header["laws"])}
            for name, tensor in tensors.items():
                tensor.copy_(torch.from_numpy(arrays[name]).reshape(tensor.shape))
        except (KeyError, TypeError, RuntimeError, json.JSONDecodeError, UnicodeError) as error:
            raise self._unusable(f"is not a checkpoint of gradient descent ({error})") from None
        if passed := [early for early in wanted if early < epoch and early not in laws]:
            raise self._unusable(f"is at epoch {epoch} and holds no law for epoch {passed[0]}")
        return epoch, laws

    def _unusable(self, reason: str) -> ArtifactError:
        return ArtifactError(f"{self.path} {reason}. Remove it or choose another checkpoint path")
