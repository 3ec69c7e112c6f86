"""What `bits` and `tail` measure: a loss law, its estimates, and facts about how it was found."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from biasbound.cli.output import counted
from biasbound.laws.estimate import Estimate
from biasbound.laws.fit import MINIMUM_LOSSES, LossFit, check_censor, fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.trained import TrainedLossLaw
from biasbound.spaces.baseline import constant_loss, yardstick
from biasbound.support.checks import whole_number
from biasbound.support.errors import SettingError
from biasbound.tasks.task import Task

if TYPE_CHECKING:
    from biasbound.spaces.network.space import NetworkSpace

_NO_RUN_COLLAPSES = sys.float_info.max


@dataclass
class Measured:
    """`facts` are for people and `record` for programs; both hold at every target."""

    law: GeneralizedChi2 | TrainedLossLaw
    estimates: list[Estimate]
    facts: dict[str, str]
    record: dict[str, Any]
    sample: np.ndarray = field(default_factory=lambda: np.empty(0))
    name: str = ""
    n_test: int | None = None


def measure_kernel_space(
    task: Task, targets: Sequence[float], bandwidth: str, noise: float, kernel: str, device: str
) -> Measured:
    from biasbound.spaces.kernel.space import KernelSpace  # `tail` needs no torch

    space = KernelSpace(_bandwidth(bandwidth, task), noise, kernel=kernel, device=device)
    law = space.loss_law(task)
    solver, precision = law.details["method"], law.details["precision"]
    settings = {"kernel": kernel, "bandwidth": space.bandwidth, "noise": noise}
    measured = Measured(
        law,
        [law.estimate(target) for target in targets],
        facts={
            "Space": f"{kernel} kernel, bandwidth {space.bandwidth:.6g}, noise {noise:g}",
            "Method": f"exact law of the loss, from the {solver} solver in {precision}",
            "Mean loss": f"{law.mean:.4g}",
        },
        record={"space": "kernel", "mean_loss": law.mean, **settings}
        | {"solver": solver, "precision": precision},
    )
    return _of_task(measured, task)


def measure_network_space(
    task: Task, targets: Sequence[float], space: NetworkSpace, count: int, seed: int, censor: float
) -> Measured:
    check_censor(censor)
    losses = space.losses(task, whole_number(count, "--networks", MINIMUM_LOSSES), seed)
    measured = measure_losses(losses, targets, censor, constant_loss(task))
    measured.estimates = list(map(yardstick(task, losses).applied, measured.estimates))
    recipe = space.recipe
    summary = (
        f"ReLU networks with {counted(recipe.depth + 1, 'hidden layer')} of {recipe.width} units, "
        f"trained for {counted(recipe.epochs, 'epoch')}"
    )
    measured.facts = {"Space": summary, **measured.facts}
    measured.record |= {"space": "network", **asdict(recipe), "seed": seed, "losses": losses}
    return _of_task(measured, task)


def measure_losses(
    losses: np.ndarray, targets: Sequence[float], censor: float, constant_loss: float | None
) -> Measured:
    """Runs that diverged, or collapsed to near `constant_loss`, are counted and not fitted."""
    finite = losses[np.isfinite(losses)]
    law: LossFit | TrainedLossLaw
    if constant_loss is None and len(finite) == len(losses):
        law = fit_losses(losses, censor=censor)
        fit: LossFit | None = law
        collapsed = 0
    else:
        threshold = _NO_RUN_COLLAPSES if constant_loss is None else constant_loss
        law = TrainedLossLaw(losses, threshold, censor)
        fit, collapsed = law.fit, law.collapsed
    spread = f", from {finite.min():.4g} to {finite.max():.4g}" if len(finite) else ""
    return Measured(
        law,
        [law.estimate(target) for target in targets],
        facts={"Losses": f"{len(losses):,}{spread}", "Method": _method(fit)},
        record={
            "sample_size": len(losses),
            "diverged": len(losses) - len(finite),
            "collapsed": collapsed,
            "censored": fit.censored if fit else 0,
            **{name: getattr(fit, name, None) for name in ("df", "nc", "scale")},
        },
        sample=losses,
    )


def _of_task(measured: Measured, task: Task) -> Measured:
    measured.name, measured.n_test = task.name, task.n_test
    sizes = {name: getattr(task, name) for name in ("n_train", "n_test", "features", "outputs")}
    measured.record |= {"task": task.name, "kind": task.kind, **sizes, "notes": task.notes}
    summary = (
        f"{task.name}: {task.kind}, {task.n_train:,} training and {task.n_test:,} test points, "
        f"{counted(task.features, 'feature')}, {counted(task.outputs, 'output')}"
    )
    measured.facts = {"Task": summary, **measured.facts}
    return measured


def _bandwidth(text: str, task: Task) -> float:
    from biasbound.spaces.kernel.bandwidth import median_distance

    if text.lower() == "median":
        return median_distance(task.x_train)
    try:
        return float(text)
    except ValueError:
        raise SettingError(f"--bandwidth must be a number or 'median', not {text!r}") from None


def _method(fit: LossFit | None) -> str:
    if fit is None:
        return "a plain count, as no law could be fitted"
    censored = f", the {fit.censored} highest losses censored" if fit.censored else ""
    return (
        f"maximum-likelihood fit of a scaled noncentral chi-squared law (df {fit.df:.4g}, "
        f"nc {fit.nc:.4g}, scale {fit.scale:.4g}){censored}"
    )
