"""The exact bits of a task in the kernel space."""

import math
from collections.abc import Sequence

from biasbound.cli.results import Answer, Measured
from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.accuracy import error_bits
from biasbound.spaces.kernel.bandwidth import median_distance
from biasbound.spaces.kernel.space import KernelSpace
from biasbound.support.errors import SettingError
from biasbound.tasks.task import Task


def measure_kernel_space(
    task: Task, targets: Sequence[float], bandwidth: str, noise: float, kernel: str, device: str
) -> Measured:
    space = KernelSpace(_bandwidth(bandwidth, task), noise, kernel=kernel, device=device)
    # A plain law, since each answer below carries its own warning.
    law = KernelLaw.from_record(space.loss_law(task).to_record())
    solver, precision = law.details["method"], law.details["precision"]
    settings = {"kernel": kernel, "bandwidth": space.bandwidth, "noise": noise}
    return Measured(
        answers=[_answer(law, target) for target in targets],
        facts={
            "Space": f"{kernel} kernel, bandwidth {space.bandwidth:.6g}, noise {noise:g}",
            "Method": f"exact law of the loss, from the {solver} solver in {precision}",
            "Mean loss": f"{law.mean:.4g}",
        },
        record={"method": "exact", "space": "kernel", "mean_loss": law.mean, **settings}
        | {"solver": solver, "precision": precision},
        bits_at=law.bits,
        log_density=law.logpdf if law.variance > 0 else None,
        span=lambda: tuple(law.quantile([1e-4, 1 - 1e-4])) if law.variance > 0 else (law.mean,) * 2,
    )


def _bandwidth(text: str, task: Task) -> float:
    if text.lower() == "median":
        return median_distance(task.x_train)
    try:
        return float(text)
    except ValueError:
        raise SettingError(f"--bandwidth must be a number or 'median', not {text!r}") from None


def _answer(law: KernelLaw, target: float) -> Answer:
    error = error_bits(law, target)
    warnings = list(law.details["warnings"])
    if math.isinf(error):
        explanation = "The solver cannot say how large its error is."
        warnings.append(
            f"The target {target:g} is too small for the solver to resolve, so rounding may decide "
            "its bits. Raise the target or --noise."
        )
    else:
        size = "under 0.01" if error < 0.01 else f"{error:,.0f}" if error > 10 else f"{error:.2g}"
        explanation = f"No sampling, so no interval. The solver's estimated error is {size} bits."
    reason = law.infinite_reason(target)
    record = {"solver_error": error}
    return Answer(target, law.bits(target), reason, None, [explanation], warnings, record)
