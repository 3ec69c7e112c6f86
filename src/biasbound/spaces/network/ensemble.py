"""Many networks as one batched computation, with the backward pass written out."""

import math
from collections.abc import Iterable
from itertools import pairwise

import torch

from biasbound.spaces.network.adam import FlatAdam
from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.recipe import Layers, Recipe
from biasbound.support.cuda_graphs import graphed

_ALIGNMENT = 128  # tensor cores need each matrix to start at a round address


def bytes_per_network(recipe: Recipe, data: TaskTensors) -> int:
    """An upper estimate: weights with Adam's state, activations, and an epoch's order."""
    sizes = recipe.sizes(data.features, data.outputs)
    weights = sum((m + 1) * n for m, n in pairwise(sizes))
    activations = min(recipe.batch_size, data.n_train) * (sum(sizes) + 2 * max(sizes))
    return 20 * weights + 12 * activations + 16 * data.n_train


class Ensemble:
    """No sum runs across networks, so one that diverges harms no other.

    Products are in `dtype`; the weights, Adam's state and the residuals are always float32.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: TaskTensors,
        count: int,
        networks: Iterable[Layers],
        dtype: torch.dtype,
        dropout: float = 0.0,
    ) -> None:
        self.recipe, self.data, self.dtype, self.dropout = recipe, data, dtype, dropout
        sizes = recipe.sizes(data.features, data.outputs)
        self.shapes = [shape for m, n in pairwise(sizes) for shape in ((count, n, m), (count, n))]
        self.spans = [-(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT for shape in self.shapes]
        flat = torch.zeros(sum(self.spans), dtype=torch.float32, device=data.device)
        self.weights = self._as_layers(flat)
        for member, layers in enumerate(networks):
            for (weights, biases), (weight, bias) in zip(self.weights, layers, strict=True):
                weights[member], biases[member] = weight, bias
        self.adam = FlatAdam(flat, dtype, recipe.learning_rate)
        self.working = self._as_layers(self.adam.working)
        self.gradients = self._as_layers(self.adam.gradient)

    def train(self, orders: Iterable[torch.Tensor]) -> None:
        """Each order holds a row of training indices for each network."""
        step = graphed(self._step, self.data.device)
        for order in orders:
            for batch in order.to(self.data.device).split(self.recipe.batch_size, dim=1):
                step(batch)

    def layers(self, member: int) -> Layers:
        return [(weights[member], biases[member]) for weights, biases in self.weights]

    def _step(self, batch: torch.Tensor) -> None:
        inputs = [_rows(self.data.x_train, batch).to(self.dtype)]
        for weights, biases in self.working[:-1]:
            inputs.append(torch.baddbmm(biases[:, None], inputs[-1], weights.mT).relu_())
            if self.dropout:
                torch.dropout_(inputs[-1], self.dropout, train=True)
        weights, biases = self.working[-1]
        outputs = torch.baddbmm(biases[:, None], inputs[-1], weights.mT)
        residual = outputs.float() - _rows(self.data.y_train, batch)
        delta = (residual * (2 / residual[0].numel())).to(self.dtype)
        for layer in reversed(range(len(inputs))):
            weight_gradients, bias_gradients = self.gradients[layer]
            torch.bmm(delta.mT, inputs[layer], out=weight_gradients)
            torch.sum(delta, dim=1, out=bias_gradients)
            if layer:
                delta = torch.bmm(delta, self.working[layer][0])
                delta = torch.ops.aten.threshold_backward(delta, inputs[layer], 0)
                if self.dropout:
                    delta /= 1 - self.dropout
        self.adam.step()

    def _as_layers(self, flat: torch.Tensor) -> Layers:
        parts = zip(flat.split(self.spans), self.shapes, strict=True)
        views = [part[: math.prod(shape)].view(shape) for part, shape in parts]
        return list(zip(views[::2], views[1::2], strict=True))


class DenseTrainer:
    """An ensemble of one: the CPU's path in bfloat16, and in float32 without a C compiler."""

    def __init__(
        self, recipe: Recipe, data: TaskTensors, layers: Layers, dtype: torch.dtype
    ) -> None:
        self.ensemble = Ensemble(recipe, data, 1, [layers], dtype)

    def train(self, points: torch.Tensor) -> None:
        self.ensemble.train([points[None]])

    def layers(self) -> Layers:
        return self.ensemble.layers(0)


def _rows(table: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, batch.flatten()).view(*batch.shape, -1)
