"""The conditions that exact linear algebra runs under: a memory budget, and full precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from biasbound.support.devices import free_memory
from biasbound.support.errors import ResourceError
from biasbound.support.torch_state import true_float32

_USABLE_SHARE = 0.95


def memory_budget(memory: float | None, device: torch.device) -> float:
    free = _USABLE_SHARE * free_memory(device)
    return free if memory is None else min(memory, free)


@contextmanager
def solver_context(device: torch.device) -> Iterator[None]:
    """Switch off TF32, bfloat16 products, autocast and autograd, whatever the caller has set."""
    try:
        with true_float32(device), torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise ResourceError(
            f"the {device.type} device ran out of memory, perhaps because another program took "
            "some. Set a smaller memory budget or use fewer points"
        ) from error
