"""What a hypothesis space is: anything that turns a task into the law of its test loss."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from biasbound.spaces.baseline import constant_loss, yardstick
from biasbound.support.checks import whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.task import Task

if TYPE_CHECKING:
    from biasbound.laws.estimate import LossLaw
    from biasbound.laws.trained import TrainedLossLaw


@runtime_checkable
class Space(Protocol):
    """A hypothesis space. To write one that draws its hypotheses, subclass `MonteCarloSpace`."""

    def loss_law(self, task: Task) -> LossLaw:
        """The law of a random hypothesis's mean squared error on the test points.

        Args:
            task: The training points that the hypotheses fit, and the test points.
        """


class MonteCarloSpace(ABC):
    """A space that is known through the losses of drawn hypotheses. A subclass writes `losses`."""

    @abstractmethod
    def losses(self, task: Task, count: int = 100, seed: int = 0) -> np.ndarray:
        """The test MSEs of independent hypotheses, with NaN for one that diverged.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            count: How many hypotheses to draw.
            seed: Fixes the draws.
        """

    def loss_law(self, task: Task, count: int = 100, seed: int = 0) -> TrainedLossLaw:
        """A law fitted to `losses`, in which diverged and collapsed hypotheses are counted.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            count: How many hypotheses to draw, at least 6.
            seed: Fixes the draws.
        """
        return _fitted_law(self, task, count, seed)


def law_of(space: Any, task: Task, count: int = 100, seed: int = 0) -> LossLaw:
    """The loss law of any space.

    Args:
        space: A `Space`, or an object that has only `losses(task, count, seed)`.
        task: The training points that the hypotheses fit, and the test points.
        count: How many hypotheses to draw, if the space takes a count.
        seed: Fixes the draws, if the space takes a seed.
    """
    if isinstance(space, type):
        raise SettingError(f"a space is an object, not the class {space.__name__}: call it first")
    if callable(getattr(space, "loss_law", None)):
        parameters = inspect.signature(space.loss_law).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        offered = {"count": count, "seed": seed}
        taken = {name: value for name, value in offered.items() if takes_any or name in parameters}
        law = space.loss_law(task, **taken)
        if not all(callable(getattr(law, name, None)) for name in ("bits", "estimate")):
            raise SettingError(
                f"{type(space).__name__}.loss_law must return a law with bits(target) and "
                f"estimate(target), such as that of fit_losses, not {type(law).__name__}"
            )
        return law
    if callable(getattr(space, "losses", None)):
        return _fitted_law(space, task, count, seed)
    raise SettingError(
        f"{type(space).__name__} is not a hypothesis space: it needs a method loss_law(task), or "
        "losses(task, count, seed)"
    )


def _fitted_law(space: Any, task: Task, count: int, seed: int) -> TrainedLossLaw:
    # By name, since import statements enter a job's key: a change to the fit must not retrain
    # the networks of a job that only draws losses.
    trained = import_module("biasbound.laws.trained")
    if not isinstance(task, Task):
        raise DataError(f"task must be a biasbound.Task, not {type(task).__name__}")
    count = whole_number(count, "count", trained.MINIMUM_LOSSES)
    law = trained.TrainedLossLaw(space.losses(task, count, seed), constant_loss(task))
    if len(law.losses) != count:
        raise DataError(
            f"{type(space).__name__}.losses gave {len(law.losses)} losses for a count of {count}. "
            "Give one for each hypothesis, with NaN for one that failed"
        )
    law.yardstick = yardstick(task, law.losses)
    return law
