"""Pick-to-Learn. docs/proofs.md proves that these rounds are a preferent compression.

That rests on one rule: a round's picks are the first wrong points in a fixed random order, and how
many are taken depends on the earlier picks alone.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from biasbound.certificates.classifier import eval_copy
from biasbound.certificates.learner.fitting import Learner
from biasbound.certificates.predictor import predictions_of, wrong_points
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.errors import ModelError
from biasbound.support.progress import progress, progress_under


@dataclass(frozen=True)
class Schedule:
    first_picks: int
    growth: float
    rounds: int  # M: the most that can run, which the union bound counts

    def __post_init__(self) -> None:
        whole_number(self.first_picks, "first_picks")
        positive_number(self.growth, "growth")
        whole_number(self.rounds, "rounds")


@dataclass(frozen=True)
class Round:
    number: int  # from 1
    picks: np.ndarray  # rows of the sample, in the order in which they were picked
    wrong: np.ndarray  # the other rows at which the model errs, in the random order
    model: Any

    @property
    def counted(self) -> int:
        """k: the size of the compression."""
        return len(self.picks) + len(self.wrong)


def rounds_of(
    learner: Learner, order: np.ndarray, schedule: Schedule, batch_size: int
) -> Iterator[Round]:
    """`order` has every row of the sample, by its mark. A later round may change a model."""
    picks = order[: schedule.first_picks]
    for number in range(1, schedule.rounds + 1):
        with progress_under(f"Round {number}"):
            model = learner.trained_on(picks)
            wrong = _wrong_others(model, learner, order, picks, batch_size)
        yield Round(number, picks, wrong, model)
        if not len(wrong):
            return
        picks = np.r_[picks, wrong[: math.ceil(schedule.growth * len(picks))]]


def best_round(learner: Learner, order: np.ndarray, schedule: Schedule, batch_size: int) -> Round:
    """The least k. The bound holds for all M rounds at once, so any rule may stop them."""
    rounds = rounds_of(learner, order, schedule, batch_size)
    with progress("Points picked", None) as advance:
        best = last = _kept(next(rounds))
        advance(len(last.picks))
        while not _is_hopeless(best, len(last.picks)) and (latest := next(rounds, None)):
            advance(len(latest.picks) - len(last.picks))
            last = latest
            best = _kept(last) if last.counted < best.counted else best
    again = _wrong_others(best.model, learner, order, best.picks, batch_size)
    if not np.array_equal(again, best.wrong):
        raise ModelError(
            f"the model of round {best.number} no longer predicts as it did, so a later call of "
            "fit changed it. Return the model itself, which is then copied, and not a function "
            "that calls it; or return a function of its own copy"
        )
    return best


def _is_hopeless(best: Round, picked: int) -> bool:
    """No later round can win, or many more picks have not helped."""
    patience = max(len(best.picks), best.counted / 10)
    return picked >= best.counted or picked - len(best.picks) > patience


def _kept(current: Round) -> Round:
    """With a model that a warm start does not go on training."""
    if isinstance(current.model, nn.Module):
        return replace(current, model=eval_copy(current.model))
    with suppress(TypeError, RuntimeError):  # `best_round` notices if it is changed
        return replace(current, model=copy.deepcopy(current.model))
    return current


def _wrong_others(
    model: Any, learner: Learner, order: np.ndarray, picks: np.ndarray, batch_size: int
) -> np.ndarray:
    predictions, labels = predictions_of(model, learner.x, batch_size), learner.labels
    if predictions.ndim == 2 and labels.dtype.kind in "iuf":
        # A class that no pick has may have no score yet.
        lacking = max(0, int(labels.max()) + 1 - predictions.shape[1])
        if lacking and labels[picks].max() < predictions.shape[1]:
            widths = (0, 0), (0, lacking)
            predictions = np.pad(predictions.astype(float), widths, constant_values=-np.inf)
    is_wrong = wrong_points(predictions, labels)
    is_wrong[picks] = False
    return order[is_wrong[order]]
