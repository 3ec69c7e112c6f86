"""The choice among the ways to train, and the plain way that the others are tested against."""

from typing import NamedTuple

import torch
from torch import nn

from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.ensemble import DenseTrainer
from biasbound.spaces.network.recipe import Layers, Recipe, Trainer
from biasbound.spaces.network.sparse import SparseTrainer, load_kernel
from biasbound.support.torch_state import resolve_precision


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


def build_model(layers: Layers, device: torch.device) -> nn.Sequential:
    """Linear layers with these weights and a ReLU between each two."""
    modules: list[nn.Module] = []
    for weight, bias in layers:
        linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")  # draws no numbers
        linear.weight = nn.Parameter(weight.to(device, copy=True))
        linear.bias = nn.Parameter(bias.to(device, copy=True))
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1])


class PlainTrainer:
    """An ordinary float32 PyTorch loop, with autograd and torch.optim.Adam."""

    def __init__(self, recipe: Recipe, data: TaskTensors, layers: Layers) -> None:
        self.recipe, self.data = recipe, data
        self.model = build_model(layers, data.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=recipe.learning_rate)

    def train(self, points: torch.Tensor) -> None:
        for batch in points.to(self.data.device).split(self.recipe.batch_size):
            outputs = self.model(self.data.x_train[batch])
            loss = nn.functional.mse_loss(outputs, self.data.y_train[batch])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()

    def layers(self) -> Layers:
        linears = [module for module in self.model if isinstance(module, nn.Linear)]
        return [(linear.weight.detach(), linear.bias.detach()) for linear in linears]
