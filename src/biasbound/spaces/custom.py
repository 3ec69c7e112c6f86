"""Hypothesis spaces of your own: from a model factory, or from any way of drawing a predictor."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from biasbound.spaces.network.data import score_predictions
from biasbound.spaces.network.recipe import Draw
from biasbound.spaces.space import MonteCarloSpace
from biasbound.spaces.zoo.trainer import Factory, find_factory, import_named, train_model
from biasbound.support.checks import as_array, whole_number
from biasbound.support.errors import DataError, ModelError, SettingError
from biasbound.support.progress import progress
from biasbound.tasks.task import Task

Sampler = Callable[[np.ndarray, np.ndarray, int], Callable[[np.ndarray], Any]]


class ModelSpace(MonteCarloSpace):
    """Models of one architecture, each trained from its own random start by `train_model`.

    Args:
        factory: A function (input_shape, outputs) -> torch.nn.Module, or its name as
            "module:function".
        **settings: Keyword arguments of `biasbound.spaces.zoo.trainer.train_model`: epochs,
            batch_size, learning_rate, weight_decay, precision, threads and device.
    """

    def __init__(self, factory: Factory | str, **settings: Any) -> None:
        parameters = inspect.signature(train_model).parameters.values()
        known = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
        if unknown := sorted(settings.keys() - known):
            raise SettingError(f"unknown setting {unknown[0]!r}; choose from {', '.join(known)}")
        self.factory, self.settings = find_factory(factory), settings

    def losses(self, task: Task, count: int = 100, seed: int = 0) -> np.ndarray:
        """The test MSEs of runs 0 to `count - 1`.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            count: How many models to train.
            seed: Fixes the draws.
        """
        runs = range(whole_number(count, "count"))
        models = (train_model(self.factory, task, seed, run, **self.settings) for run in runs)
        return np.array([model.loss for model in models])


class SampledSpace(MonteCarloSpace):
    """Hypotheses drawn by `sample(x_train, targets_train, seed)`, which returns a predictor.

    The predictor maps `x_test` to an array of shape (n_test, outputs), to be compared with the
    targets: one-hot for classes. Neither function is shown the test targets. `seed` is a 32-bit
    number that is the hypothesis's own.

    Args:
        sample: That function, or its name as "module:function".
    """

    def __init__(self, sample: Sampler | str) -> None:
        if isinstance(sample, str):
            sample = import_named(sample, "sampling function")
        if not callable(sample):
            raise ModelError(
                "sample must be a function (x_train, targets_train, seed) -> predictor"
            )
        self.sample = sample

    def losses(self, task: Task, count: int = 100, seed: int = 0) -> np.ndarray:
        """The test MSEs of hypotheses 0 to `count - 1`.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            count: How many hypotheses to draw.
            seed: Fixes the draws.
        """
        if not isinstance(task, Task):
            raise DataError(f"task must be a biasbound.Task, not {type(task).__name__}")
        losses = np.empty(whole_number(count, "count"))
        seed, targets = whole_number(seed, "seed", minimum=0), task.targets_test
        with progress(f"Drawing {count} hypotheses", count) as advance:
            for index in range(count):
                outputs = self._outputs(task, Draw(seed, index).number())
                losses[index] = score_predictions(outputs, targets, classification=False).loss
                advance(1)
        return losses

    def _outputs(self, task: Task, seed: int) -> np.ndarray:
        # Copies, so that a function that works in place cannot change later draws.
        predict = self.sample(task.x_train.copy(), task.targets_train, seed)
        if not callable(predict):
            raise ModelError(
                "sample must return a function of the test inputs, such as a fitted model's "
                f"predict method, not {type(predict).__name__}"
            )
        outputs = as_array(predict(task.x_test.copy()), "the predictions")
        wanted = (task.n_test, task.outputs)
        if task.outputs == 1 and outputs.ndim == 1:
            outputs = outputs[:, None]
        if outputs.shape != wanted or outputs.dtype.kind not in "biuf":
            raise ModelError(
                f"the predictor must return numbers of shape {wanted}, one column for each class "
                f"or target, not {outputs.dtype} of shape {outputs.shape}"
            )
        return outputs
