"""Fitting Q: descent on the bound's expected value. The theorem holds for any Q."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from biasbound.certificates.drawn.adam import CosineAdam
from biasbound.certificates.drawn.noisy import NoisyLayer, NoisyModel
from biasbound.certificates.drawn.posterior import as_matrix
from biasbound.certificates.inequality import price_of_complexity
from biasbound.support.errors import ConvergenceError
from biasbound.support.progress import progress

_BASIS_POINTS = 8000
# An eigenbasis costs the cube of a layer's inputs, so a wide layer gets one only in a long run.
_BASIS_COLUMNS = range(1024, 4101)
_BASIS_COLUMNS_A_STEP = 10
_NEW_BASES_AT = (0.1, 0.25, 0.5)  # shares of the steps; a hidden layer's inputs keep changing
_STEPS_PER_PRICE = 25
_RATE_SHARES = {"mean": 1.0, "log_deviations": 0.3, "log_scale": 0.2}


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    eigenbasis: bool = True


class Training:
    """Minimises the noisy model's error plus KL(Q || P) / m, weighted by klinv's two slopes."""

    def __init__(
        self, model: NoisyModel, labels: Tensor, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self.model, self.layers, self.labels = model, model.layers, labels
        self.schedule, self.rng = schedule, rng
        self.last: NoisyLayer | None = None  # the Linear layer whose outputs decide the class

    @torch.no_grad()
    def start_from(self, start: Mapping[str, Tensor]) -> None:
        """Centre Q on these weights, with scales that are wide enough to reach them."""
        for layer in self.layers:
            move = as_matrix([start[name].float() for name in layer.names]).to(layer.centre)
            move -= layer.centre
            layer.log_scale.clamp_(min=move.square().mean().sqrt().log())
            layer.mean.copy_(move / layer.log_scale.exp())

    def run(self, union: float) -> None:
        """`union` is what the bound adds to the KL, in nats."""
        self._quieten()
        self._fit_bases()
        self._find_last()
        steps, rate, points = self.schedule.steps, self.schedule.learning_rate, len(self.labels)
        optimisers = [
            CosineAdam((getattr(layer, name) for layer in self.layers), share * rate, steps)
            for name, share in _RATE_SHARES.items()
        ]
        new_bases = {round(share * steps) for share in _NEW_BASES_AT} - {0}
        price = 0.0
        with progress("Training against the bound", steps) as advance:
            for step in range(steps):
                if step in new_bases:
                    for layer, optimiser in product(self._fit_bases(), optimisers):
                        optimiser.forget(layer.mean)
                        optimiser.forget(layer.log_deviations)
                done = step / steps
                loss, error = self._losses(self._batch(), leak=max(0.02, 1 - 2 * done))
                kl = torch.stack([layer.kl for layer in self.layers]).sum()
                if step % _STEPS_PER_PRICE == 0:
                    c = (float(kl.detach()) + union) / points
                    price = price_of_complexity(float(error), c)
                (loss * points + price * kl).backward()
                before = [layer.mean.detach().clone() for layer in self.layers]
                for optimiser in optimisers:
                    optimiser.step()
                with torch.no_grad():
                    for layer, mean in zip(self.layers, before, strict=True):
                        # A direction in which Q is narrow needs small steps.
                        layer.mean.lerp_(mean, 1 - (layer.log_deviations / 2).exp())
                        layer.log_deviations.clamp_(-15, 0)
                advance(1)
        learned = (tensor for optimiser in optimisers for tensor in optimiser.tensors)
        if not all(parameter.isfinite().all() for parameter in learned):
            raise ConvergenceError(
                "training diverged: lower the learning_rate, and check that the model's outputs "
                "and gradients are finite"
            )

    def _batch(self) -> np.ndarray:
        points = len(self.labels)
        return np.sort(self.rng.choice(points, min(self.schedule.batch_size, points), False))

    def _fit_bases(self) -> list[NoisyLayer]:
        if not self.schedule.eigenbasis:
            return []
        rows = self.rng.permutation(len(self.labels))[:_BASIS_POINTS]
        count = math.ceil(len(rows) / self.schedule.batch_size)
        columns = _BASIS_COLUMNS_A_STEP * self.schedule.steps
        columns = min(max(columns, _BASIS_COLUMNS[0]), _BASIS_COLUMNS[-1])
        return self.model.fit_bases(list(map(np.sort, np.array_split(rows, count))), columns)

    def _quieten(self) -> None:
        """Where the start already classifies well, lower the noise until it still does."""
        rows = self._batch()
        labels = self.labels[rows]

        def accuracy(log_noise: float) -> float:
            for layer in self.layers:
                layer.log_deviations.data.fill_(log_noise)
            return float((self.model(rows).argmax(1) == labels).float().mean())

        quiet, guessing = accuracy(-15), float(labels.bincount().max()) / len(rows)
        log_noise = 0.0
        while quiet > guessing + 0.1 and accuracy(log_noise) < quiet - 0.03 and log_noise > -10:
            log_noise -= 0.5
        for layer in self.layers:
            layer.log_deviations.data.zero_()
            if layer.mean.any():
                layer.log_deviations.data += log_noise
            else:
                layer.log_scale.data += log_noise

    def _find_last(self) -> None:
        """The layer whose outputs the model returns, perhaps through a softmax."""
        rows = self._batch()
        seen: dict[NoisyLayer, Tensor] = {}
        hooks = [
            layer.module.register_forward_hook(
                lambda _, __, output, layer=layer: seen.update({layer: output.detach().clone()})
            )
            for layer in self.layers
            if layer.module is not None
        ]
        outputs = self.model(rows)
        for hook in hooks:
            hook.remove()
        for layer, values in seen.items():
            is_alike = layer.output is not None and values.shape == outputs.shape
            if is_alike and torch.equal(values.argmax(1), outputs.argmax(1)):
                self.last = layer

    def _losses(self, rows: np.ndarray, leak: float) -> tuple[Tensor, Tensor]:
        """The loss to descend, and the mean error. `leak` keeps a gradient at hopeless points."""
        outputs, labels = self.model(rows).float(), self.labels[rows, None]
        if self.last is not None and self.last.output is not None:
            mean, deviations = self.last.output
        else:  # a stand-in for the last layer's noise, which only smooths the error
            mean = outputs
            deviations = (0.3 * (outputs.var(1).mean() + 1e-20).sqrt()).expand_as(outputs)
        # Given the true class's noise, its rivals are independent.
        noise = torch.from_numpy(self.rng.standard_normal(len(rows), np.float32)).to(mean)[:, None]
        own = mean.gather(1, labels) + deviations.gather(1, labels) * torch.stack([noise, -noise])
        scores = ((own - mean) / deviations).clamp(-100, 6)
        surprise = -torch.special.log_ndtr(scores).scatter(2, labels.expand(2, -1, 1), 0.0).sum(2)
        errors = -(-surprise).expm1()
        return ((1 - leak) * errors + leak * surprise.log1p()).mean(), errors.detach().mean()
