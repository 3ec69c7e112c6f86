"""Learn from the sample by moving one layer of a prior, as little as the requirement allows."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from biasbound.certificates.study.outputs import margins, pre_activations
from biasbound.studies.bounds.records import Design
from biasbound.studies.bounds.splits import Examples
from biasbound.studies.bounds.thresholds import soft_threshold
from biasbound.studies.bounds.training import Weights, finished

_STEPS_A_LOOK = 10  # at the whole sample
_FIRST_RADIUS = 0.3  # of the layer's gain
_RADIUS_RATE, _RADIUS_LEAP = 0.7, 0.3
_STRIDE, _MOMENTUM = 0.3, 0.9
_FIRST_NOISE, _NOISE_RATE = 0.02, 0.5  # rho over the radius
_CLEARING_TEMPERATURE = 0.15
_HALVINGS = 8
_SMALLEST = 1e-30  # keeps divisors above zero


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    temperature: float  # of the smoothed error, relative to the median margin
    near: float  # the share of the points, nearest the decision boundary, that it is taken on
    weight: float  # of the share that the oracle does not clear, beside the error
    cleared: float  # the share of the right points that the noise in training leaves cleared


class Mover:
    """Projected descent on the smoothed error, plus the share that the oracle does not clear.

    Cross-entropy would spend the distance on scaling up.
    """

    def __init__(
        self, prior: Weights, design: Design, points: Examples, recipe: Recipe, seed: int
    ) -> None:
        self.prior, self.k, self.oracle = prior, design.layer - 1, design.oracle
        self.recipe, self.seed, self.y = recipe, seed, points.y
        self.x = pre_activations(prior[: self.k], points.x)[-1].relu() if self.k else points.x
        self.values, self.lengths = self.x @ prior[self.k].T, self.x.norm(dim=1, keepdim=True)
        self.one_hot = torch.eye(len(prior[-1])).to(self.x)

    def least(self, allowed: float, improvement: float) -> Weights:
        """The shortest move found with at most the error `allowed`, or else the last one tried."""
        gain = float(self.values.relu().norm(dim=1).mean() / (self.lengths.mean() + _SMALLEST))
        move = self._descend(_FIRST_RADIUS * gain, allowed, improvement * allowed + _SMALLEST)
        if self._error(move) <= allowed:
            short, long = 0.0, 1.0
            for _ in range(_HALVINGS):
                middle = (short + long) / 2
                meets = self._error(middle * move) <= allowed
                short, long = (short, middle) if meets else (middle, long)
            move = long * move
        return self._moved(move)

    def within(self, distance: float) -> Weights:
        return self._moved(self._descend(distance, allowed=-1, gap=math.inf))

    def at_random(self, distance: float) -> Weights:
        layer = self.prior[self.k]
        move = torch.randn(layer.shape, generator=torch.Generator().manual_seed(self.seed))
        return self._moved(move.to(layer) * distance / float(move.norm()))

    def _descend(self, radius: float, allowed: float, gap: float) -> Tensor:
        """The radius follows the error's excess over `allowed`, in units of a finite `gap`."""
        recipe, points = self.recipe, len(self.y)
        generator = torch.Generator().manual_seed(self.seed)
        move = torch.zeros_like(self.prior[self.k], requires_grad=True)
        heading, noise, met = torch.zeros_like(move), _FIRST_NOISE, []
        for step in range(recipe.steps + 1):
            if step % _STEPS_A_LOOK == 0 or step == recipe.steps:
                found = self._margins(move.detach())
                error, scale = float((found <= 0).double().mean()), found.abs().median() + _SMALLEST
                near = found.abs().argsort()[: math.ceil(recipe.near * points)]
                met += [move.detach().clone()] if error <= allowed else []
                if step and math.isfinite(gap):
                    change = _RADIUS_RATE * ((error - allowed) / gap + 0.02)
                    radius *= math.exp(min(max(change, -_RADIUS_LEAP), _RADIUS_LEAP))
            if step == recipe.steps:
                break
            rows = near[torch.randint(len(near), (recipe.batch_size,), generator=generator)]
            wrong = torch.sigmoid(-self._margins(move, rows) / (recipe.temperature * scale))
            rows = torch.randint(points, (math.ceil(recipe.batch_size / 4),), generator=generator)
            spare, flips = self._beyond_threshold(move, rows, noise * radius)
            cleared = torch.sigmoid(spare / (_CLEARING_TEMPERATURE * scale)) * (-flips).exp()
            loss = recipe.near * wrong.mean() - recipe.weight * cleared.mean()
            (gradient,) = torch.autograd.grad(loss, move)
            heading.lerp_(gradient / (gradient.norm() + _SMALLEST), 1 - _MOMENTUM)
            move.data -= _STRIDE * radius * (1.05 - step / recipe.steps) * heading
            move.data *= (radius / (move.data.norm() + _SMALLEST)).clamp(max=1)
            share = float(((spare > 0) & (flips < math.log(2))).double().mean())
            noise *= math.exp(_NOISE_RATE * (share / max(0.05, 1 - error) - recipe.cleared))
        return min(met, key=lambda each: float(each.norm()), default=move.detach())

    def _layers(self, move: Tensor, rows: Tensor | slice) -> list[Tensor]:
        """The pre-activations from the moving layer on."""
        values = self.values[rows] + self.x[rows] @ move.T
        later = self.prior[self.k + 1 :]
        return [values, *(pre_activations(later, values.relu()) if later else ())]

    def _margins(self, move: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        return margins(self._layers(move, rows)[-1], self.y[rows])

    def _error(self, move: Tensor) -> float:
        return float((self._margins(move) <= 0).double().mean())

    def _beyond_threshold(self, move: Tensor, rows: Tensor, rho: float) -> tuple[Tensor, Tensor]:
        (*hidden, outputs), y = self._layers(move, rows), self.y[rows]
        later, slack = self.prior[self.k + 1 :], rho * self.lengths[rows]
        gamma, flips = soft_threshold(self.oracle, later, hidden, self.one_hot[y], slack)
        return margins(outputs + gamma, y), flips

    def _moved(self, move: Tensor) -> Weights:
        return finished([w + move if k == self.k else w for k, w in enumerate(self.prior)])
