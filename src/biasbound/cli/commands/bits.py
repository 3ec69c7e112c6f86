"""`biasbound bits`."""

from typing import Annotated

import typer

from biasbound.cli import options
from biasbound.cli.data_options import TaskOptions, with_option_groups
from biasbound.cli.options import option
from biasbound.support.errors import SettingError

_SPACE_OPTIONS = {
    "kernel": ("bandwidth", "noise", "kernel"),
    "network": ("networks", "width", "depth", "epochs", "batch_size", "learning_rate", "censor"),
}


@with_option_groups
def bits(
    context: typer.Context,
    data: TaskOptions,
    target: options.Targets,
    space: Annotated[str, option("The hypothesis space: kernel or network.", "NAME")] = "kernel",
    bandwidth: Annotated[
        str, option("Kernel space: a number, or 'median' for the median distance.", "WIDTH")
    ] = "1",
    noise: Annotated[float, option("Kernel space: added to the diagonal.", "VARIANCE")] = 0.0,
    kernel: Annotated[
        str, option("Kernel space: gaussian, laplace, matern32 or matern52.", "NAME")
    ] = "gaussian",
    networks: Annotated[int, option("Network space: how many to train.", "COUNT")] = 100,
    width: Annotated[int, option("Network space: units in a layer.", "COUNT")] = 512,
    depth: Annotated[int, option("Network space: hidden-to-hidden layers.", "COUNT")] = 9,
    epochs: Annotated[int, option("Network space: passes over the data.", "COUNT")] = 10,
    batch_size: Annotated[int, option("Network space: points in a step.", "COUNT")] = 128,
    learning_rate: Annotated[float, option("Network space: Adam's rate.", "RATE")] = 1e-3,
    censor: options.Censor = 0.0,
    device: options.Device = "auto",
    as_json: options.Json = False,
    plot: options.Plot = None,
) -> None:
    """Measure the inductive bias that your task needs.

    The bits are -log2 P(test loss <= target), for a random hypothesis that fits the training
    points. The loss is the mean squared error, with one-hot targets for classes.
    """
    from biasbound.cli import measure, results
    from biasbound.support.checks import one_of

    space = one_of(space.lower(), "--space", _SPACE_OPTIONS)
    _refuse_idle_options(context, space)
    results.check_request(target, plot)
    task = data.load()
    if space == "kernel":
        measured = measure.measure_kernel_space(task, target, bandwidth, noise, kernel, device)
    else:
        from biasbound.spaces.network.space import NetworkSpace

        trainer = NetworkSpace(
            width, depth, epochs, batch_size=batch_size, learning_rate=learning_rate, device=device
        )
        measured = measure.measure_network_space(task, target, trainer, networks, data.seed, censor)
    results.present(measured, as_json, plot)


def _refuse_idle_options(context: typer.Context, space: str) -> None:
    """Whoever passes --width without --space network would take the answer for a network's."""
    for other, names in _SPACE_OPTIONS.items():
        for name in names if other != space else ():
            source = context.get_parameter_source(name)
            if source and source.name == "COMMANDLINE":
                raise SettingError(f"--{name.replace('_', '-')} needs --space {other}")
