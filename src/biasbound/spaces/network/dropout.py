"""A hypothesis space for the price of one training run: a hypothesis for each dropout mask."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from biasbound.spaces.network.cores import on_cores
from biasbound.spaces.network.data import TaskTensors, forward
from biasbound.spaces.network.ensemble import Ensemble
from biasbound.spaces.network.recipe import Draw, Layers, Recipe
from biasbound.spaces.space import MonteCarloSpace
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.devices import resolve_device
from biasbound.support.errors import SettingError
from biasbound.support.progress import progress
from biasbound.support.torch_state import default_modes, seeded_globally
from biasbound.tasks.task import Task

_STEPS_BETWEEN_CHECKPOINTS = 16


class DropoutSpace(MonteCarloSpace):
    """Network 0 of `NetworkSpace`, trained in float32 with dropout after each hidden layer.

    Hypothesis i drops each hidden unit with probability `rate`, the same units for every test
    point, and scales the others by 1 / (1 - rate).

    Args:
        width: Units in each hidden layer.
        depth: Hidden-to-hidden layers, so there are `depth + 1` hidden layers.
        epochs: Passes over the training points.
        rate: The share of units dropped, above 0 and below 1.
        batch_size: Training points in a step.
        learning_rate: Adam's, which is constant.
        device: "cpu", "cuda" or "cuda:N". By default, CUDA if there is one.
    """

    def __init__(
        self,
        width: int = 512,
        depth: int = 9,
        epochs: int = 10,
        *,
        rate: float = 0.1,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        device: str | torch.device | None = None,
    ) -> None:
        self.recipe = Recipe.checked(width, depth, epochs, batch_size, learning_rate)
        self.rate = positive_number(rate, "rate")
        if self.rate >= 1:
            raise SettingError(f"rate is the share of units dropped, so it is below 1, not {rate}")
        self.device = resolve_device(device)

    def losses(self, task: Task, count: int = 100, seed: int = 0) -> np.ndarray:
        """The test MSEs of masks 0 to `count - 1`.

        Args:
            task: The training points that the hypotheses fit, and the test points.
            count: How many masks to draw.
            seed: Fixes the one network, and the masks.
        """
        count, seed = whole_number(count, "count"), whole_number(seed, "seed", minimum=0)
        with default_modes(self.device):
            data = TaskTensors(task, self.device)
            (layers,) = on_cores(partial(self._train, data), [Draw(seed, 0)], workers=1)

            def score(index: int, _: Callable[[], None]) -> tuple[int, float]:
                masked = self._masked(layers, Draw(seed, index))
                return index, data.score(partial(forward, masked)).loss

            losses = np.empty(count)
            with progress(f"Scoring {count} masks", count) as advance:
                for index, loss in on_cores(score, range(count), torch.get_num_threads()):
                    losses[index] = loss
                    advance(1)
        return losses

    def _train(self, data: TaskTensors, draw: Draw, checkpoint: Callable[[], None]) -> Layers:
        recipe = self.recipe

        def orders() -> Iterator[torch.Tensor]:
            with progress("Training with dropout", recipe.epochs * data.n_train) as advance:
                for order in draw.orders(data.n_train, recipe.epochs):
                    for points in order.split(_STEPS_BETWEEN_CHECKPOINTS * recipe.batch_size):
                        checkpoint()
                        yield points[None]
                        advance(len(points))

        initial = draw.initial_layers(recipe.sizes(data.features, data.outputs))
        with default_modes(self.device), seeded_globally(draw.number(), self.device):
            ensemble = Ensemble(recipe, data, 1, [initial], torch.float32, self.rate)
            ensemble.train(orders())
        return ensemble.layers(0)

    def _masked(self, layers: Layers, draw: Draw) -> Layers:
        """Dropping a unit is zeroing the weights that leave it."""
        generator = np.random.default_rng(draw.number())
        kept = generator.random((len(layers) - 1, self.recipe.width)) >= self.rate
        factors = torch.from_numpy(kept / (1 - self.rate)).to(self.device, torch.float32)
        later = zip(layers[1:], factors, strict=True)
        return [layers[0], *((weight * factor, bias) for (weight, bias), factor in later)]
