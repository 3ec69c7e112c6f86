"""Chooses how to train, from the settings and what the hardware offers."""

from typing import NamedTuple

import torch

from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.ensemble import DenseTrainer
from biasbound.spaces.network.plain import PlainTrainer
from biasbound.spaces.network.recipe import Layers, Recipe, Trainer


class Method(NamedTuple):
    name: str  # "plain", "sparse" (the CPU's C kernel), "dense" (CPU) or "batched" (GPU)
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bfloat16" else torch.float32

    def trainer(self, recipe: Recipe, data: TaskTensors, layers: Layers) -> Trainer:
        if self.name == "plain":
            return PlainTrainer(recipe, data, layers)
        return DenseTrainer(recipe, data, layers, self.dtype)


def choose_method(
    sampler: str, precision: str, classification: bool, device: torch.device
) -> Method:
    if sampler == "plain":
        return Method("plain", "float32")
    if precision == "auto":
        # Rounding to bfloat16 can alone exceed a regression task's target.
        precision = "bfloat16" if classification and has_bfloat16(device) else "float32"
    return Method("batched" if device.type == "cuda" else "dense", precision)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, probe, bool)() for probe in probes)
