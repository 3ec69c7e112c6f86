"""The bits of a trained architecture, from its runs' outputs on every test point."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from biasbound.laws.accuracy.target import allowed_errors, checked_accuracy
from biasbound.laws.estimate import Estimate
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.sampled import (
    FEWEST_FOR_A_RANGE,
    Independent,
    SampledLaw,
    counted,
    ranged,
    typical,
)
from biasbound.support.checks import as_array, finite_array
from biasbound.support.errors import DataError

_LARGEST_SHIFT = 3.0  # deviations
_SURE = 8.3  # deviations: the chance of an error is then under the rounding of 1
_ROUNDING = 1e-12  # a variance under this share of its output's square is none


def runs_law(scores: Any, labels: Any) -> "RunsLaw":
    """The law of a learner's accuracy and squared error, from 10 or more runs in any framework.

    The runs must be independent, each with its own seed, and share their training and test points.
    Include every run: one that diverged has NaN among its scores.

    Args:
        scores: For classes (runs, n, classes), as logits or probabilities, or else (runs, n) with
            each run's predicted class. For a regression (runs, n) or (runs, n, outputs).
        labels: For classes (n,), the column of each point's class, from 0, or one-hot rows. For a
            regression the targets, as floats in the shape of one run's scores.

    Returns:
        A law with `accuracy_bits(accuracy)`, and `estimate(target)` for a mean squared error.
    """
    if isinstance(scores, list | tuple):
        scores = [as_array(run, "scores") for run in scores]
    scores, labels = as_array(scores, "scores"), finite_array(labels, "labels")
    if scores.dtype.kind not in "biuf" or scores.ndim not in (2, 3) or not scores.size:
        raise DataError(
            f"scores must be numbers of shape (runs, test points, classes), not {scores.dtype} of "
            f"shape {scores.shape}"
        )
    if labels.shape not in (scores.shape[1:2], scores.shape[1:], (scores.shape[1], 1)):
        raise DataError(
            f"scores has shape {scores.shape} and labels {labels.shape}. The runs go along the "
            "first axis of scores, and the test points along the second"
        )
    if len(scores) < FEWEST_FOR_A_RANGE:
        raise DataError(f"at least {FEWEST_FOR_A_RANGE} runs are needed, not {len(scores)}")
    scores, labels = scores.reshape(*scores.shape[:2], -1), labels.reshape(len(labels), -1)
    if labels.shape[1] > 1:
        is_one_hot = np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        return RunsLaw(scores, labels, bool(is_one_hot))
    if scores.shape[2] == 1:
        is_measured = labels.dtype.kind == "f" and len(np.unique(labels)) > 2
        if (labels % 1).any() or (is_measured and (scores[np.isfinite(scores)] % 1).any()):
            return RunsLaw(scores, labels, False)
        scores, labels = _as_votes(scores[..., 0], labels[:, 0])
    columns = np.arange(scores.shape[2])
    if (bad := np.flatnonzero(~np.isin(labels, columns))).size:
        raise DataError(
            f"labels[{bad[0]}] is {labels.flat[bad[0]]}, but labels are columns of scores: whole "
            f"numbers from 0 to {columns[-1]}"
        )
    return RunsLaw(scores, labels.reshape(-1, 1) == columns, True)


class RunsLaw:
    """What independent runs show of a learner. See docs/bits.md.

    Args:
        outputs: (runs, test points, outputs).
        targets: (test points, outputs), one-hot for classes.
        is_classification: Whether they are.
        training_targets: Their mean and deviations define a regression's R^2. By default the test
            points' do.

    Attributes:
        loss: The law of the mean squared error.
        errors: Each run's wrong test points: a tie is wrong, and a diverged run has NaN. `None`
            for a regression.
    """

    def __init__(
        self,
        outputs: np.ndarray,
        targets: np.ndarray,
        is_classification: bool,
        training_targets: np.ndarray | None = None,
    ) -> None:
        self._outputs, self._targets = outputs, targets.astype(np.float64)
        self.is_classification, self.n_test = is_classification, len(targets)
        known = self._targets if training_targets is None else training_targets
        self._constant = known.mean(axis=0)
        self._deviations = known.std(axis=0) * (np.ptp(known, axis=0) > 0)
        self.errors: np.ndarray | None = None
        if is_classification:
            self._margins = _margins(outputs, self._targets > 0)
            wrong = np.count_nonzero(self._margins <= 0, axis=1)
            self.errors = np.where(np.isnan(self._margins).any(axis=1), np.nan, wrong)

    def __repr__(self) -> str:
        return f"RunsLaw({len(self._outputs)} runs, mean_accuracy={self.mean_accuracy:.4g})"

    @cached_property
    def loss(self) -> SampledLaw:
        return self._loss_law(np.ones(self._targets.shape[1]))

    @property
    def losses(self) -> np.ndarray:
        return self.loss.losses

    @property
    def mean_accuracy(self) -> float:
        """The average over the runs that did not diverge; for a regression, of the R^2."""
        if self.errors is None:
            shares = self._losses(self._outputs, self._units) / self._constant_loss(self._units)
        else:
            shares = self.errors / self.n_test
        finite = shares[np.isfinite(shares)]
        return 1 - float(finite.mean()) if len(finite) else math.nan

    @property
    def constant_accuracy(self) -> float:
        """That of the commonest class; for a regression, 0."""
        return float(self._targets[:, self._constant.argmax()].mean()) * self.is_classification

    def bits(self, target: float) -> float:
        """-log2 of the share of runs with at most this mean squared error; NaN if too few have.

        Args:
            target: The test loss to be reached.
        """
        return self.loss.bits(target)

    def estimate(self, target: float) -> Estimate:
        """The bits for a mean squared error: counted, or else a range from `low` to `high`.

        Args:
            target: The test loss to be reached.
        """
        return self.loss.estimate(target)

    def accuracy_bits(self, accuracy: float = 1.0) -> Estimate:
        """The bits for an accuracy: counted, or else NaN with a range from `low` to `high`.

        Args:
            accuracy: From 0 to 1. For a regression it is an R^2.
        """
        accuracy = checked_accuracy(accuracy)
        if self.errors is None:
            loss = (1 - accuracy) * self._constant_loss(self._units)
            return replace(self._standardised.estimate(loss), target=accuracy)
        allowed = allowed_errors(accuracy, self.n_test)
        estimate = counted(accuracy, self.errors <= allowed, int(np.isnan(self.errors).sum()))
        if estimate.count or np.count_nonzero(kept := typical(self.errors, 1)) < 2:
            return estimate
        hopeful, plain = (model.at(allowed) for model in self._error_counts)
        if allowed < np.count_nonzero((self._margins[kept] <= 0).all(axis=0)):
            plain = plain._replace(score=-math.inf)
        if not np.ptp(self._margins[kept], axis=0).any():  # a deterministic learner
            hopeful = plain
        return ranged(estimate, self.errors[kept], hopeful, plain)

    @cached_property
    def _error_counts(self) -> tuple["_ErrorCount", "_ErrorCount"]:
        """With the cost of a point capped at what the runs can show, and with no cap."""
        assert self.errors is not None
        kept = typical(self.errors, 1)
        margins, errors = self._margins[kept], self.errors[kept]
        if np.ptp(np.abs(margins)) == 0:  # predicted classes say only how often a point is right
            scores = ndtri((margins > 0).mean(axis=0))
        else:
            means, spreads = margins.mean(axis=0), margins.std(axis=0, ddof=1)
            scores = np.where(means > 0, np.inf, -np.inf)
            np.divide(means, spreads, out=scores, where=spreads > 0)
        hardest = float(ndtri(1 / (len(errors) + 1)))
        return _ErrorCount(scores, errors, hardest), _ErrorCount(scores, errors, -math.inf)

    @property
    def _units(self) -> np.ndarray:
        """In which an R^2 takes each output."""
        if not self._deviations.all() or (self._targets == self._constant).all():
            raise DataError("an output has one value on all points, so there is no R^2")
        return self._deviations

    @cached_property
    def _standardised(self) -> SampledLaw:
        return self._loss_law(self._units)

    def _losses(self, outputs: np.ndarray, units: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):  # a diverged run has no finite loss
            return np.array([np.square((run - self._targets) / units).mean() for run in outputs])

    def _constant_loss(self, units: np.ndarray) -> float:
        return float(self._losses(self._constant[None], units)[0])

    def _loss_law(self, units: np.ndarray) -> SampledLaw:
        losses, constant = self._losses(self._outputs, units), self._constant_loss(units)
        if not (kept := typical(losses)).any():
            return SampledLaw(losses, constant)
        # With the variance of the sample itself, the model's mean is that of the losses.
        outputs = self._outputs[kept]
        means, variances = outputs.mean(axis=0, dtype=float), outputs.var(axis=0, dtype=float)
        squares, shares = np.square(means - self._targets), 1 / (units**2 * means.size)
        varies = variances > _ROUNDING * np.maximum(squares, means**2)
        weights, offset = (variances * shares)[varies], (squares * shares)[~varies].sum()
        model = GeneralizedChi2(weights, 1, squares[varies] / variances[varies], offset)
        return SampledLaw(losses, constant, model)


class _ErrorCount:
    """The law of a run's errors, if point i were right with chance Phi(scores[i]), on its own.

    Margins are seldom Gaussian, so all scores are shifted until the mean is that of `errors`.
    """

    def __init__(self, scores: np.ndarray, errors: np.ndarray, hardest: float) -> None:
        def surplus(shift: float) -> float:
            return float(ndtr(-np.maximum(scores + shift, hardest)).sum() - errors.mean())

        ends = -_LARGEST_SHIFT, _LARGEST_SHIFT
        crosses = surplus(ends[0]) * surplus(ends[1]) < 0
        scores = np.maximum(scores + (brentq(surplus, *ends) if crosses else 0), hardest)
        self.variance = float(ndtr(scores) @ ndtr(-scores))
        # Only counts under the best run's are ever asked for.
        log_chances = np.where(np.arange(int(errors.min())), -np.inf, 0.0)
        scores = scores[scores < _SURE]
        for log_right, log_wrong in zip(log_ndtr(scores), log_ndtr(-scores), strict=True):
            one_more = log_chances[:-1] + log_wrong
            log_chances += log_right
            np.logaddexp(log_chances[1:], one_more, out=log_chances[1:])
        self._log_at_most = np.minimum(np.logaddexp.accumulate(log_chances), -1e-12)

    def at(self, allowed: int) -> Independent:
        return Independent(float(ndtri_exp(self._log_at_most[allowed])), self.variance)


def _margins(outputs: np.ndarray, is_label: np.ndarray) -> np.ndarray:
    """(runs, points): the label's score less the best other. Probabilities count by their logs."""
    own = outputs[:, is_label].astype(np.float64)
    rival = np.array([np.where(is_label, -np.inf, run).max(axis=1) for run in outputs], float)
    sound = np.isfinite(own).all(axis=1) & np.isfinite(rival).all(axis=1)
    own[~sound] = rival[~sound] = np.nan
    sum_to_one = all(np.allclose(run.sum(axis=1), 1, atol=0.01) for run in outputs[sound])
    if sum_to_one and (own[sound] > 0).all() and (rival[sound] > 0).all():
        return np.log(own) - np.log(rival)
    return own - rival


def _as_votes(predictions: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Predicted classes as one-hot scores, and the labels as their columns."""
    known = predictions[np.isfinite(predictions)]
    if (known % 1).any():
        raise DataError(
            "scores has one number for each point, and labels are whole numbers. For two classes, "
            "give a column for each, as numpy.stack([1 - p, p], axis=-1) does. For a regression, "
            "give the labels as floats"
        )
    classes = np.union1d(labels, known)
    if len(classes) > len(np.unique(labels)) and not np.isin(known, labels).mean() > 0.9:
        raise DataError(
            f"many predicted classes, such as {np.setdiff1d(known, labels)[0]}, are no point's "
            "label. Number the classes in one way"
        )
    votes = (predictions[..., None] == classes).astype(np.float32)
    votes[~np.isfinite(predictions)] = np.nan
    return votes, np.searchsorted(classes, labels)
