"""From a task and a small network space to the tail of its test loss."""

import warnings

import numpy as np

from biasbound.spaces.network.space import NetworkSpace
from biasbound.spaces.rare.splitting import Splitting
from biasbound.spaces.rare.tail import FEWEST_REPEATS, RareTail
from biasbound.spaces.rare.training import LatentTraining, seeded
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.devices import describe_bytes, free_memory
from biasbound.support.errors import ResourceError, SettingError
from biasbound.support.progress import progress
from biasbound.tasks.task import Task

_MOST_BITS = 500  # squares of probabilities stay within float64
_DRAWING_METHODS = ("loss_law", "losses", "train", "_scores", "_train_one")


def rare_tail(
    space: NetworkSpace,
    task: Task,
    target: float = 0.0,
    *,
    bits: float = 20.0,
    chains: int = 100,
    moves: int = 10,
    repeats: int = 16,
    seed: int = 0,
) -> RareTail:
    """Measure P(test loss <= t) for a small `NetworkSpace`, assuming no law.

    The cost is about (repeats + 1) chains moves bits / 2 trainings, always in float32.

    Args:
        space: A `NetworkSpace`. Other spaces are refused.
        task: The training points that the hypotheses fit, and the test points.
        target: The levels go down to this loss,
        bits: or to a probability of about 2^-`bits` if that comes first.
        chains: Markov chains at each level.
        moves: Trainings in each chain.
        repeats: Independent repeats, at least 4.
        seed: Fixes the result on one device.
    """
    _check_space(space)
    if not isinstance(task, Task):
        raise SettingError(f"task must be a Task, not {type(task).__name__}")
    training = LatentTraining(task, space.recipe, space.device)
    return measure_tail(
        training, target, bits=bits, chains=chains, moves=moves, repeats=repeats, seed=seed
    )


def measure_tail(
    training: LatentTraining,
    target: float,
    *,
    bits: float,
    chains: int,
    moves: int,
    repeats: int,
    seed: int,
) -> RareTail:
    """A pilot fixes the ladder; then independent repeats climb down it."""
    target = positive_number(target, "target", allow_zero=True)
    if positive_number(bits, "bits") > _MOST_BITS:
        raise SettingError(f"bits must be at most {_MOST_BITS}, not {bits!r}")
    chains, moves = whole_number(chains, "chains", minimum=2), whole_number(moves, "moves")
    repeats = whole_number(repeats, "repeats", minimum=FEWEST_REPEATS)
    generator = seeded(training.device, whole_number(seed, "seed", minimum=0))
    _check_memory(training, chains, moves)
    splitting = Splitting(
        training, training.dimension, chains=chains, moves=moves, generator=generator
    )
    with progress("Pilot run", bits) as advance:
        ladder = splitting.pilot(target, bits, advance)
    pilot_trainings, populations = splitting.evaluations, repeats * (1 + len(ladder.levels))
    with progress(f"Training {populations * chains * moves:,} networks", populations) as advance:
        losses = splitting.run(ladder, repeats, advance)
    return RareTail(np.array(ladder.levels), losses, pilot_trainings, ladder.stalled)


def _check_space(space: NetworkSpace) -> None:
    """The estimator trains from the space's settings, and would miss any other way of drawing."""
    name = type(space).__name__
    if not isinstance(space, NetworkSpace):
        raise SettingError(
            f"space must be a NetworkSpace, not {name}: the estimator repeats that space's "
            "training, and no other"
        )
    for method in _DRAWING_METHODS:
        if getattr(getattr(space, method), "__func__", None) is not getattr(NetworkSpace, method):
            raise SettingError(
                f"{name} has its own {method}(), which the estimator would not use: it would "
                "measure a plain NetworkSpace"
            )
    if space.precision == "bfloat16":
        warnings.warn("The estimator trains in float32, not in the space's bfloat16.", stacklevel=3)


def _check_memory(training: LatentTraining, chains: int, moves: int) -> None:
    # A population's latents, and three more copies of the chains' states during a move.
    needed, free = 4 * training.dimension * chains * (moves + 3), free_memory(training.device)
    if needed > free:
        raise ResourceError(
            f"a population of {chains * moves:,} networks needs {describe_bytes(needed)}, but "
            f"{describe_bytes(free)} are free. The estimator is for small networks: reduce width, "
            "depth, epochs or the training set, or else chains or moves"
        )
