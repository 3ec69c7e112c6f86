"""What the plans of the inductive-bias jobs share."""

from collections.abc import Mapping
from typing import Any

from biasbound.pipeline.job import Cost, Job

LIBRARIES_MB = 1200
_OPERATIONS_A_MINUTE = 3e12  # of one core, in float32
_LIGHT = Cost()
_ENTRIES = {
    "kernel_law": "kernel:law",
    "kernel_curve": "kernel:curve",
    "kernel_bits": "kernel_bits:exact",
    "descent_bits": "kernel_bits:descent",
    "restricted_fit": "kernel_bits:restricted_fit",
    "estimator_error": "kernel_bits:estimator_error",
    "network_bits": "network_bits:networks",
    "dropout_bits": "network_bits:dropout",
    "model_bits": "network_bits:models",
}


def bits_job(
    rule: str,
    name: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, Job],
    cost: Cost = _LIGHT,
    **more: Any,
) -> Job:
    """A job whose stage is the module named like its rule."""
    entry = f"biasbound.pipeline.stages.{_ENTRIES.get(rule, f'{rule}:run')}"
    return Job(rule, name, entry, settings, inputs, cost, **more)


def core_minutes(operations: float) -> float:
    return _LIGHT.core_minutes + operations / _OPERATIONS_A_MINUTE
