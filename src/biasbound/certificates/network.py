"""The networks that can be certified."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from biasbound.certificates.rounding import MAX_WIDTH, round_up
from biasbound.certificates.sequential import linear_layer, read_layers
from biasbound.support.checks import finite_array
from biasbound.support.errors import DataError, ModelError

_ROWS_AT_ONCE = 4096


class ReluNetwork:
    """h_k = W_k a_{k-1} + b_k and a_k = relu(h_k), with a_0 = x. The last h is the output.

    Holds float64 copies, on the CPU until moved. Any bias may be `None`.
    """

    def __init__(self, weights: Sequence[Any], biases: Sequence[Any] | None = None) -> None:
        biases = [None] * len(weights) if biases is None else biases
        if len(weights) == 0 or len(biases) != len(weights):
            raise ModelError(
                "a network needs one or more weight matrices and a bias or None for each, not "
                f"{len(weights)} matrices and {len(biases)} biases"
            )
        self.weights = tuple(_copy(w, f"weights[{k}]") for k, w in enumerate(weights))
        self.biases = tuple(
            None if b is None else _copy(b, f"biases[{k}]") for k, b in enumerate(biases)
        )
        self._check_shapes()

    @classmethod
    def from_sequential(cls, model: nn.Module, *, zeroed: bool = False) -> ReluNetwork:
        """The function that `model` computes, or would with all its parameters `zeroed`."""
        weights, biases = zip(*read_layers(model, zeroed=zeroed), strict=True)
        return cls(weights, biases)

    def to_sequential(self) -> nn.Sequential:
        """A float64 copy."""
        modules: list[nn.Module] = []
        for weight, bias in zip(self.weights, self.biases, strict=True):
            modules += [linear_layer(weight, bias), nn.ReLU()]
        return nn.Sequential(*modules[:-1])

    def to(self, device: str | torch.device) -> ReluNetwork:
        moved = copy.copy(self)
        moved.weights = tuple(weight.to(device) for weight in self.weights)
        moved.biases = tuple(None if bias is None else bias.to(device) for bias in self.biases)
        return moved

    @property
    def device(self) -> torch.device:
        return self.weights[0].device

    @property
    def widths(self) -> tuple[int, ...]:
        """(d_0, ..., d_{K+1})."""
        return (self.weights[0].shape[1], *(len(weight) for weight in self.weights))

    def augmented(self, layer: int) -> Tensor:
        """[W | b]: a bias is the weight of one more input, which is always 1."""
        weight, bias = self.weights[layer], self.biases[layer]
        return weight if bias is None else torch.cat([weight, bias[:, None]], 1)

    def pre_activations(self, x: Tensor) -> list[Tensor]:
        """[h_1, ..., h_{K+1}], one row for each row of `x`."""
        values = [nn.functional.linear(x.to(self.weights[0]), self.weights[0], self.biases[0])]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            values.append(nn.functional.linear(values[-1].relu(), weight, bias))
        return values

    def margins(self, x: Tensor, y: Tensor) -> Tensor:
        """The true class's output minus the largest other output."""
        outputs = torch.cat([self.pre_activations(rows)[-1] for rows in x.split(_ROWS_AT_ONCE)])
        return class_gaps(outputs, y.to(self.device)).amin(1)

    def error(self, x: Tensor, y: Tensor) -> float:
        """The share of points whose margin is not positive: a tie is an error."""
        return int((~(self.margins(x, y) > 0)).sum()) / len(y)

    def squared_distances(self, prior: ReluNetwork | None) -> list[float]:
        """||W_k - W0_k||_F^2 with the biases, rounded up; 0 only where the layers are equal."""
        if prior is not None and prior.widths != self.widths:
            raise ModelError(f"the prior has the widths {prior.widths}, the model {self.widths}")
        distances = []
        for k in range(len(self.weights)):
            moved = self.augmented(k).clone()
            if prior is not None:
                centre = prior.augmented(k).to(self.device)
                if centre.shape[1] > moved.shape[1]:
                    raise ModelError(f"layer {k + 1} has a bias in the prior but not in the model")
                moved[:, : centre.shape[1]] -= centre
            distances.append(round_up(float(moved.square().sum())) if moved.any() else 0.0)
        return distances

    def _check_shapes(self) -> None:
        for k, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            shape = tuple(weight.shape)
            if len(shape) != 2 or min(shape) < 1 or max(shape) > MAX_WIDTH:
                raise ModelError(
                    f"weights[{k}] has the shape {shape}; it must be a matrix with 1 to "
                    f"{MAX_WIDTH:,} rows and columns"
                )
            if k and shape[1] != len(self.weights[k - 1]):
                raise ModelError(
                    f"weights[{k}] takes {shape[1]} inputs, but the layer before it gives "
                    f"{len(self.weights[k - 1])}"
                )
            if bias is not None and bias.shape != shape[:1]:
                raise ModelError(f"biases[{k}] has the shape {tuple(bias.shape)}, not {shape[:1]}")
        if len(self.weights[-1]) < 2:
            raise ModelError(
                "the network has one output, and a classifier needs one for each class. For a "
                "single logit with weights w, use the two rows -w and w"
            )


def class_gaps(outputs: Tensor, y: Tensor) -> Tensor:
    """out_y - out_j for each class j, and infinity for j = y."""
    return (outputs.gather(1, y[:, None]) - outputs).scatter(1, y[:, None], torch.inf)


def _copy(values: Any, name: str) -> Tensor:
    try:
        return torch.from_numpy(finite_array(values, name).astype("float64", order="C"))
    except DataError as error:
        raise ModelError(str(error)) from None
