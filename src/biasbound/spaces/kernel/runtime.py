"""What both solvers do before they start: check the task, and choose a safe precision."""

from biasbound.support.errors import DataError
from biasbound.tasks.task import Task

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
