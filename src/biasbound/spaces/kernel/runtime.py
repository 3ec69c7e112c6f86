"""What both solvers do before they start: check the task, set a budget and fix the arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from biasbound.support.devices import free_memory
from biasbound.support.errors import DataError, ResourceError
from biasbound.tasks.task import Task

_USABLE_SHARE = 0.95
_LARGEST_IN_FLOAT32 = 1e12  # leaves room for squares and for division by small eigenvalues


def checked_task(task: Task) -> Task:
    if not isinstance(task, Task):
        raise DataError(f"expected a Task, not {type(task).__name__}; wrap the arrays in Task(...)")
    if _largest_target(task) > 1e100:
        raise DataError("some targets exceed 1e100, so their squared errors overflow; rescale them")
    return task


def usable_precision(precision: str, task: Task, noise: float) -> str:
    """`precision`, or float64 where that was left open and float32 would overflow."""
    if precision == "float64" or max(_largest_target(task), noise) <= _LARGEST_IN_FLOAT32:
        return precision
    if precision == "auto":
        return "float64"
    raise DataError(
        f"targets or noise above {_LARGEST_IN_FLOAT32:g} overflow in float32; rescale the targets "
        "or set precision to 'float64'"
    )


def _largest_target(task: Task) -> float:
    return max(abs(task.targets_train).max(), abs(task.targets_test).max())


def memory_budget(memory: float | None, device: torch.device) -> float:
    free = _USABLE_SHARE * free_memory(device)
    return free if memory is None else min(memory, free)


@contextmanager
def solver_context(device: torch.device) -> Iterator[None]:
    """Switch off TF32, bfloat16 products, autocast and autograd, whatever the caller has set."""
    backend = torch.backends.cuda if device.type == "cuda" else torch.backends.mkldnn
    before = backend.matmul.fp32_precision
    backend.matmul.fp32_precision = "ieee"
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise ResourceError(
            f"the {device.type} device ran out of memory, perhaps because another program took "
            "some. Set a smaller memory budget or use fewer points"
        ) from error
    finally:
        backend.matmul.fp32_precision = before
