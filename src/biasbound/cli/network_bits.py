"""The bits of a task in the network space."""

from collections.abc import Sequence
from dataclasses import asdict

from biasbound.cli.fitted_bits import measure_losses
from biasbound.cli.results import Measured, counted
from biasbound.laws.fit import MINIMUM_LOSSES, check_censor
from biasbound.spaces.baseline import constant_loss
from biasbound.spaces.network.space import NetworkSpace
from biasbound.support.checks import whole_number
from biasbound.tasks.task import Task


def measure_network_space(
    task: Task, targets: Sequence[float], space: NetworkSpace, count: int, seed: int, censor: float
) -> Measured:
    check_censor(censor)
    losses = space.losses(task, whole_number(count, "--networks", MINIMUM_LOSSES), seed)
    measured = measure_losses(losses, targets, censor, constant_loss(task))
    recipe = space.recipe
    summary = (
        f"ReLU networks with {counted(recipe.depth + 1, 'hidden layer')} of {recipe.width} units, "
        f"trained for {counted(recipe.epochs, 'epoch')}"
    )
    measured.facts = {"Space": summary, **measured.facts}
    measured.record |= {"space": "network", **asdict(recipe), "seed": seed, "losses": losses}
    return measured
