"""Chooses how to train, from the settings and what the hardware offers."""

from typing import NamedTuple

import torch

from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.ensemble import DenseTrainer
from biasbound.spaces.network.plain import PlainTrainer
from biasbound.spaces.network.precision import resolve_precision
from biasbound.spaces.network.recipe import Layers, Recipe, Trainer
from biasbound.spaces.network.sparse import SparseTrainer, load_kernel


class Method(NamedTuple):
    name: str  # "plain", "sparse" (the CPU's C kernel), "dense" (CPU) or "batched" (GPU)
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bfloat16" else torch.float32

    def trainer(self, recipe: Recipe, data: TaskTensors, layers: Layers) -> Trainer:
        if self.name == "plain":
            return PlainTrainer(recipe, data, layers)
        if self.name == "sparse" and (kernel := load_kernel()):
            return SparseTrainer(recipe, data, layers, kernel)
        return DenseTrainer(recipe, data, layers, self.dtype)


def choose_method(
    sampler: str, precision: str, classification: bool, device: torch.device
) -> Method:
    if sampler == "plain":
        return Method("plain", "float32")
    # Skipping zeros saves more than bfloat16 does, and rounds less.
    if device.type == "cpu" and precision != "bfloat16" and load_kernel():
        return Method("sparse", "float32")
    precision = resolve_precision(precision, classification, device)
    return Method("batched" if device.type == "cuda" else "dense", precision)
