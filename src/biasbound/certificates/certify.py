"""Certified test error of a deterministic ReLU network. docs/proofs.md has the proofs."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from biasbound.certificates.assumptions import check_sample
from biasbound.certificates.certificate import Certificate
from biasbound.certificates.grid import Setting, grid_size
from biasbound.certificates.inequality import binomial_bound, check_delta, check_points
from biasbound.certificates.norms import MatrixNorms
from biasbound.certificates.oracles.oracle import Oracle
from biasbound.certificates.oracles.registry import oracle_class
from biasbound.certificates.rebuild import Model, rebuild
from biasbound.certificates.rounding import round_up
from biasbound.certificates.sample import Sample
from biasbound.certificates.search import GridPoint, balanced_start, search
from biasbound.support.checks import whole_number
from biasbound.support.devices import resolve_device
from biasbound.support.errors import ModelError
from biasbound.support.progress import progress

Device = str | torch.device | None

_SEARCH_POINTS = 4096
_RETREATS = 3


def certify(
    model: Model,
    x: Any,
    y: Any,
    prior: Model | None = None,
    delta: float = 0.05,
    oracle: str = "sparse",
    *,
    choices: int = 1,
    discrete: bool = False,
    device: Device = None,
) -> Certificate:
    """A bound on `model`'s test error that holds with probability 1 - `delta` over (x, y).

    docs/certificates.md lists what you must guarantee. A vacuous bound comes with a warning.

    Args:
        model: A module in eval mode that ends in a chain of Linear, ReLU, Dropout and BatchNorm1d
            layers. Whatever comes before that chain must equal the prior's.
        x: The inputs of i.i.d. points, which may have trained the model. Their scaling and the
            architecture must not depend on them.
        y: Their classes, as indices of the model's outputs.
        prior: The same architecture, at weights that never saw the points. `None` is zero.
        delta: The chance that the bound fails.
        oracle: "global", "jacobian", "sparse", "per-input" or "gradient".
        choices: Among how many priors, architectures, scalings or oracles you will report the best.
        discrete: The inputs take so few values that independent points can be equal.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.

    Returns:
        The bound with all its terms.
    """
    options: dict[str, Any] = {"choices": choices, "discrete": discrete, "device": device}
    found = certify_each(model, x, y, prior, delta, [oracle], **options)
    if advice := found[oracle].advice:
        warnings.warn(advice, stacklevel=2)
    return found[oracle]


def certify_each(
    model: Model,
    x: Any,
    y: Any,
    prior: Model | None = None,
    delta: float = 0.05,
    oracles: Sequence[str] = ("global", "sparse"),
    *,
    choices: int = 1,
    discrete: bool = False,
    device: Device = None,
) -> dict[str, Certificate]:
    """`certify` with several oracles, which share the activations and the norms.

    Args:
        model: As for `certify`, like `x`, `y`, `prior`, `delta`, `choices` and `device`.
        x: The inputs.
        y: Their classes.
        prior: Weights that never saw the points.
        delta: The chance that a bound fails.
        oracles: Their names.
        choices: Among how many priors, architectures, scalings or oracles you will report the best.
        discrete: The inputs take so few values that independent points can be equal.
        device: Where to compute.

    Returns:
        A certificate for each oracle, by name.
    """
    oracles = [oracles] if isinstance(oracles, str) else oracles
    for name in oracles:
        oracle_class(name)
    delta, choices = check_delta(delta), whole_number(choices, "choices")
    network, centre, rows = rebuild(model, prior, x, resolve_device(device))
    squares = network.squared_distances(centre)
    if not all(map(math.isfinite, squares)):
        raise ModelError("the distance between the model and the prior overflows: rescale them")
    if prior is not None and not any(squares):
        raise ModelError(
            "the prior equals the model, but must never have seen the sample. If the model was "
            "trained on it, pass the weights that it started from. If not, holdout_bound or "
            "`biasbound holdout` gives it a smaller bound"
        )
    sample = Sample(network, rows, y)
    check_points(len(sample))
    check_sample(x, y, discrete)
    certifier = Certifier(sample, [math.sqrt(square) for square in squares], delta, choices)
    return {name: certifier.best(name)[1] for name in oracles}


def holdout_bound(
    model: Model,
    x: Any,
    y: Any,
    delta: float = 0.05,
    *,
    discrete: bool = False,
    device: Device = None,
) -> float:
    """`biasbound.holdout_bound` for a ReLU network in exact arithmetic, as `certify` reads it.

    Args:
        model: A ReLU network that never saw the points.
        x: The inputs of i.i.d. points.
        y: Their classes, as indices of the model's outputs.
        delta: The chance that the bound fails.
        discrete: The inputs take so few values that independent points can be equal.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.

    Returns:
        The exact binomial bound. A margin within the rounding error counts as an error.
    """
    delta = check_delta(delta)
    network, _, rows = rebuild(model, None, x, resolve_device(device))
    sample = Sample(network, rows, y)
    check_sample(x, y, discrete)
    # Without noise, an oracle clears the points whose margin beats the rounding error.
    oracle = oracle_class("global")(sample.network)
    exact = Setting((0.0,) * len(sample.network.weights), p=0.5)
    errors = sum(int((oracle.prove(block, exact).q == 1).sum()) for block in sample.blocks())
    return binomial_bound(errors, len(sample), delta)


class Certifier:
    """One network, prior and sample: searches on a subset, then proves on every point."""

    def __init__(
        self, sample: Sample, distances: Sequence[float], delta: float, choices: int
    ) -> None:
        self.sample, self.distances, self.delta = sample, tuple(distances), delta
        self.settings = choices * grid_size(len(distances))
        self.norms = [MatrixNorms(weight) for weight in sample.network.weights]
        self.subset = sample.subset(_SEARCH_POINTS)
        self._best: dict[str, tuple[GridPoint, Certificate]] = {}

    def best(self, name: str) -> tuple[GridPoint, Certificate]:
        if name not in self._best:
            self._best[name] = self._search(name)
        return self._best[name]

    def prove(self, name: str, oracle: Oracle, point: GridPoint) -> Certificate:
        verdicts, errors = [], 0
        with progress(f"Certifying ({name})", len(self.sample)) as advance:
            for block in self.sample.blocks():
                verdicts.append(oracle.prove(block, point.setting))
                errors += int((~block.correct).sum())
                advance(len(block))
        q, ratios = (torch.cat(parts) for parts in zip(*verdicts, strict=True))
        return self._certificate(name, point.setting, q, ratios, errors / len(q))

    def _search(self, name: str) -> tuple[GridPoint, Certificate]:
        oracle = oracle_class(name)(self.sample.network, self.norms)
        oracle.check_moved([distance > 0 for distance in self.distances])

        def guess(setting: Setting) -> Certificate:
            return self._certificate(name, setting, oracle.guess(self.subset, setting))

        coarser = self.best(oracle.refines) if oracle.refines else None
        if coarser and math.isfinite(coarser[1].curve_value):
            point = search(guess, coarser[0], scaled=True)
        else:
            point = search(guess, balanced_start(self.sample.network, self.distances))
        tried = {point: self.prove(name, oracle, point)}
        # A vacuous bound's best curve value lies where just half is cleared, and a guess can
        # overstep that edge.
        for _ in range(_RETREATS if tried[point].sample_error < 0.5 else 0):
            if math.isinf(tried[point].curve_value) and point.shifted(-1) != point:
                point = point.shifted(-1)
                tried[point] = self.prove(name, oracle, point)
        if coarser and coarser[1].curve_value < tried[point].curve_value:
            tried[coarser[0]] = self.prove(name, oracle, coarser[0])
        return min(tried.items(), key=lambda item: item[1].curve_value)

    def _certificate(
        self,
        name: str,
        setting: Setting,
        q: Tensor,
        ratios: Tensor | None = None,
        error: float = 1.0,
    ) -> Certificate:
        values = q.double().cpu().numpy()
        return Certificate(
            oracle=name,
            delta=self.delta,
            points=len(self.sample),
            sample_error=error,
            uncleared=float((values > 0.5).mean()),
            empirical_loss=min(1.0, round_up(float(values.mean()))),
            p=setting.p,
            noise=setting.noise,
            distances=self.distances,
            settings=self.settings,
            dimension_ratios=values[:0] if ratios is None else ratios.cpu().numpy(),
        )
