"""Trains networks in groups that are sized to the device's memory."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch

from biasbound.spaces.network.data import Score, TaskTensors, forward
from biasbound.spaces.network.ensemble import Ensemble, bytes_per_network
from biasbound.spaces.network.recipe import Draw, Recipe
from biasbound.support.devices import describe_bytes, free_memory
from biasbound.support.errors import ResourceError
from biasbound.support.torch_state import default_modes

_MEMORY_SHARE = 0.8
# Larger groups are no faster per network, and lose more when a run is killed.
_LARGEST_GROUP_BYTES = 16 * 2**30
_LARGEST_GROUP = 1024


def train_in_groups(
    recipe: Recipe,
    data: TaskTensors,
    draws: Sequence[Draw],
    dtype: torch.dtype,
    advance: Callable[[float], None],
) -> Iterator[tuple[Draw, Score]]:
    """A group that runs out of memory, as on a shared GPU, starts again at half the size."""
    each = bytes_per_network(recipe, data)
    room = min(_MEMORY_SHARE * free_memory(data.device), _LARGEST_GROUP_BYTES)
    largest = max(1, min(int(room // each), _LARGEST_GROUP))
    while draws:
        group = draws[: math.ceil(len(draws) / math.ceil(len(draws) / largest))]  # even sizes
        try:
            with default_modes(data.device):
                scores = _train_group(recipe, data, group, dtype, advance)
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            scores = []
        if scores:
            yield from zip(group, scores, strict=True)
            draws = draws[len(group) :]
        elif len(group) > 1:
            largest = len(group) // 2
            gc.collect()  # only now has the traceback let go of the group's tensors
            torch.cuda.empty_cache()
        else:
            raise ResourceError(
                f"{data.device} has no room for even one network ({describe_bytes(each)}): "
                "free its memory, reduce width or batch_size, or choose the device 'cpu'"
            )


def _train_group(
    recipe: Recipe,
    data: TaskTensors,
    group: Sequence[Draw],
    dtype: torch.dtype,
    advance: Callable[[float], None],
) -> list[Score]:
    def orders() -> Iterator[torch.Tensor]:
        each = (draw.orders(data.n_train, recipe.epochs) for draw in group)
        for epoch in zip(*each, strict=True):
            yield torch.stack(epoch)
            advance(len(group) / recipe.epochs)

    sizes = recipe.sizes(data.features, data.outputs)
    networks = (draw.initial_layers(sizes) for draw in group)
    ensemble = Ensemble(recipe, data, len(group), networks, dtype)
    ensemble.train(orders())
    return [data.score(partial(forward, ensemble.layers(i))) for i in range(len(group))]


def _is_out_of_memory(error: RuntimeError) -> bool:
    """cuBLAS and the driver allocate for themselves, and fail with plain RuntimeErrors."""
    signs = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)
