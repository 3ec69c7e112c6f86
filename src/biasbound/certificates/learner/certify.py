"""Training with any learner, and bounding the test error of what it returns."""

import math
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from biasbound.certificates.assumptions import check_no_row_numbers, check_sample
from biasbound.certificates.holdout import count_errors
from biasbound.certificates.inequality import check_choices, check_delta
from biasbound.certificates.learner.certificate import (
    HoldoutCertificate,
    LearnerCertificate,
    PickedCertificate,
)
from biasbound.certificates.learner.fitting import Learner, finished, random_order
from biasbound.certificates.learner.picking import Schedule, best_round, rounds_of
from biasbound.certificates.loaders import gathered
from biasbound.certificates.points import take
from biasbound.certificates.predictor import holds_text
from biasbound.support.checks import one_of, positive_number, whole_number
from biasbound.support.errors import ArtifactError, DataError, SettingError
from biasbound.support.records import typed

_KINDS = {"holdout": HoldoutCertificate, "pick": PickedCertificate}


def certify_learner(
    fit: Any,
    x: Any,
    y: Any = None,
    method: str = "holdout",
    delta: float = 0.05,
    choices: int = 1,
    seed: int = 0,
    *,
    held_out: float = 0.2,
    first_picks: int = 32,
    growth: float = 0.15,
    rounds: int = 100,
    discrete: bool = False,
    batch_size: int = 500,
) -> tuple[Any, LearnerCertificate]:
    """Train a model with `fit`, and bound its test error.

    docs/certificates.md lists what you must guarantee.

    Args:
        fit: A scikit-learn estimator, which is cloned for each fit, or a function fit(x, y) that
            returns anything that `holdout_bound` takes. It gets some of the points, in the form
            that they have here, and may use no others. It may augment or resample them.
        x: The inputs of independent points: an array, a tensor, a DataFrame, a list, or a dict of
            those. Without `y`, a DataLoader or other batches with labels.
        y: Their labels: texts or whole numbers.
        method: "holdout" trains on some points and counts the errors on the others. "pick" is
            Pick-to-Learn, which fits again and again on the points that it got wrong. Its bound is
            usually larger, and it holds no point out.
        delta: The chance that the bound fails.
        choices: Among how many learners, settings or seeds you will report the best.
        seed: Fixes which points are held out or picked, and the global random generators in `fit`.
        held_out: For "holdout", the share of the points that are held out.
        first_picks: For "pick", how many random points the first round fits.
        growth: For "pick", the share by which the picks grow in each round.
        rounds: For "pick", the most rounds that may run. It costs as much as so many choices.
        discrete: The inputs take so few values that independent points can be equal.
        batch_size: How many points a module or function predicts at once.

    Returns:
        The model, and its certificate. A torch module is returned in eval mode.
    """
    one_of(method, "method", _KINDS)
    delta, choices = check_delta(delta), check_choices(choices)
    batch_size, schedule = (
        whole_number(batch_size, "batch_size"),
        Schedule(first_picks, growth, rounds),
    )
    if positive_number(held_out, "held_out") >= 1:
        raise SettingError(f"held_out is a share of the points, so below 1, not {held_out!r}")
    learner = _learner(fit, x, y, seed, discrete)
    points = len(learner.labels)
    shared = delta, choices, learner.seed, points, len(set(learner.labels.tolist()))
    certificate: LearnerCertificate
    if method == "holdout":
        count = min(max(1, round(held_out * points)), points - 1)
        model, errors = _hold_out(learner, count, batch_size)
        certificate = HoldoutCertificate(*shared, errors, count)
    else:
        best = best_round(learner, random_order(points, learner.seed), schedule, batch_size)
        model, picks = best.model, tuple(best.picks.tolist())
        settings = int(first_picks), float(growth), int(rounds)
        certificate = PickedCertificate(*shared, len(best.wrong), *settings, best.number, picks)
    if certificate.advice:
        warnings.warn(certificate.advice, stacklevel=2)
    return finished(model), certificate


def recheck_learner(
    path: Path, record: dict[str, Any], fit: Any, x: Any, y: Any, discrete: bool, batch_size: int
) -> tuple[Any, LearnerCertificate]:
    """Train again as the saved certificate says, and count its errors anew."""
    kind = _KINDS[one_of(record["method"], f"the method in {path}", _KINDS)]
    stated: Any = typed(kind, record, path)
    check_delta(stated.delta)
    check_choices(stated.choices)
    learner = _learner(fit, x, y, stated.seed, discrete)
    if (points := len(learner.labels)) != stated.points:
        raise ArtifactError(f"{path} is for {stated.points:,} points, not {points:,}")
    if isinstance(stated, PickedCertificate):
        model, errors = _pick_again(path, stated, learner, batch_size)
    elif 0 < stated.held_out < points:
        model, errors = _hold_out(learner, stated.held_out, batch_size)
    else:
        raise ArtifactError(f"{path} holds out {stated.held_out:,} of {points:,} points")
    found = replace(stated, errors=errors, classes=len(set(learner.labels.tolist())))
    bound = typed(float, record.get("bound"), f"the bound in {path}")
    if not (errors <= stated.errors and math.isclose(bound, stated.bound, rel_tol=1e-8)):
        raise ArtifactError(
            f"{path} states {stated.errors:,} errors and the bound {bound:.6g}, but this learner "
            f"and sample give:\n{found}"
        )
    return finished(model), found


def _learner(fit: Any, x: Any, y: Any, seed: int, discrete: bool) -> Learner:
    seed = whole_number(seed, "seed", minimum=0)
    x, y = gathered(x, y)
    labels = check_sample(x, y, discrete)
    check_no_row_numbers(x)
    holds_text(labels)
    if len(labels) < 2:
        raise DataError("a learner's certificate needs 2 points or more")
    return Learner(fit, x, y, labels, seed)


def _hold_out(learner: Learner, count: int, batch_size: int) -> tuple[Any, int]:
    held, rest = np.split(random_order(len(learner.labels), learner.seed), [count])
    model = learner.trained_on(rest)
    return model, count_errors(model, take(learner.x, held), learner.labels[held], batch_size)


def _pick_again(
    path: Path, stated: PickedCertificate, learner: Learner, batch_size: int
) -> tuple[Any, int]:
    schedule = Schedule(stated.first_picks, stated.growth, stated.rounds)
    rounds = rounds_of(learner, random_order(stated.points, stated.seed), schedule, batch_size)
    for each in islice(rounds, max(0, stated.round)):
        picks, is_last = tuple(each.picks.tolist()), each.number == stated.round
        if picks != (stated.picks if is_last else stated.picks[: len(picks)]):
            raise ArtifactError(
                f"{path}: round {each.number} picks other points than it states. The learner, the "
                "sample or its order is another, or the learner rounds differently on this "
                "machine. certify_learner then gives you a certificate of your own"
            )
        if is_last:
            return each.model, len(each.wrong)
    raise ArtifactError(f"{path} states round {stated.round}, which this learner does not reach")
