"""The exact binomial bound on the test error of any predictor, from points that it never saw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from biasbound.certificates import classifier
from biasbound.certificates.classifier import Inputs
from biasbound.certificates.inequality import binomial_bound, check_delta
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.sample import class_indices
from biasbound.support.checks import as_array, finite_array, whole_number
from biasbound.support.errors import DataError, ModelError
from biasbound.support.progress import progress


def holdout_bound(
    model: Any, x: Any, y: Any, delta: float = 0.05, *, choices: int = 1, batch_size: int = 500
) -> float:
    """A bound on the test error that holds with probability 1 - `delta` over (x, y).

    It is the Clopper-Pearson bound. The points must be independent draws from the test
    distribution, which played no part in training, tuning or stopping the model.

    Args:
        model: A torch module, which is run in eval mode on its own device; an object with a
            `predict` method; or a function of a batch. It gives each point a label, or a score
            for each class. A tie for the highest score is an error.
        x: The inputs, as the model takes them.
        y: The true labels. With scores, the indices of their classes.
        delta: The chance that the bound fails.
        choices: Among how many models, fixed beforehand, you will report the best on these points.
        batch_size: How many points a module or function is given at once.

    Returns:
        The bound, at most 1.
    """
    delta = check_delta(delta) / whole_number(choices, "choices")
    batch_size = whole_number(batch_size, "batch_size")
    labels = as_array(y, "y")
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    points = x.shape[0] if getattr(x, "shape", None) else len(x)
    if labels.shape != (points,) or not points:
        raise DataError(
            f"y has the shape {labels.shape}; it needs one label for each of {points} points"
        )
    with progress("Predicting", points) as advance:
        predictions = _predictions(model, x, points, batch_size, advance)
    return binomial_bound(_count_errors(predictions, labels), points, delta)


def _predictions(
    model: Any, x: Any, points: int, batch_size: int, advance: Callable[[float], None]
) -> np.ndarray:
    if isinstance(model, ReluNetwork):
        model = nn.Sequential(nn.Flatten(), model.to_sequential())
    if isinstance(model, nn.Module):
        inputs = Inputs(x, model, batch_size)
        with _in_eval_mode(model):
            classifier.require_fixed_function(model, inputs)
            return as_array(classifier.outputs_of(model, inputs, advance), "the predictions")
    if hasattr(model, "predict"):
        return as_array(model.predict(x), "the predictions")
    if not callable(model):
        raise ModelError(
            "the model must be a torch module, a function, or an object with a predict method, "
            f"not a {type(model).__name__}"
        )
    parts = []
    for start in range(0, points, batch_size):
        with torch.no_grad():
            batch = model(getattr(x, "iloc", x)[start : start + batch_size])
        parts.append(np.atleast_1d(as_array(batch, "the predictions")).copy())
        advance(min(batch_size, points - start))
    return np.concatenate(parts)


@contextmanager
def _in_eval_mode(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def _count_errors(predictions: np.ndarray, labels: np.ndarray) -> int:
    predictions = predictions[:, 0] if predictions.shape[1:] == (1,) else predictions
    if predictions.shape[:1] != labels.shape or predictions.ndim > 2:
        raise ModelError(
            f"the model gives the shape {predictions.shape} for {len(labels)} points; it must "
            "give each a label, or a row of scores"
        )
    if predictions.ndim == 2:
        indices = torch.from_numpy(class_indices(labels, *predictions.shape))
        return classifier.count_errors(torch.tensor(predictions.astype(np.float64)), indices)
    if _is_text(predictions) != _is_text(labels):
        raise DataError("one of y and the predictions holds text, and the other numbers")
    if not _is_text(labels):
        labels, predictions = finite_array(labels, "y"), predictions.astype(np.float64)
        if (labels % 1).any() or (np.nan_to_num(predictions, posinf=0, neginf=0) % 1).any():
            raise DataError(
                "y or the predictions are fractions, not classes. Turn a probability or a single "
                "logit into a label, with a threshold that was fixed beforehand"
            )
    return int((predictions != labels).sum())


def _is_text(values: np.ndarray) -> bool:
    is_mixed = values.dtype.kind == "O" and any(isinstance(value, str) for value in values)
    return is_mixed or values.dtype.kind in "UST"
