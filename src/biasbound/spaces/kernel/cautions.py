"""What a reader of an exact result should be told, in plain sentences."""

from typing import Any

import torch

from biasbound.spaces.kernel.gram import Gram

TOLERANCE = 1e-4  # the relative error in the far tail up to which a cheaper solver is accepted
_DOUBTFUL = 0.01
_SAMPLE = 256


def cautions(details: dict[str, Any], gram: Gram, unexplained: float) -> list[str]:
    """`unexplained` is the mean variance of a test output, which is 1 before training."""
    found = nearly_identity(gram, details["bandwidth"], unexplained)
    if details["jitter"]:
        found.append(
            f"The kernel matrix is singular in {details['precision']}, so a jitter of "
            f"{details['jitter']:g} was added to its diagonal. It acts as noise: the mean "
            f"hypothesis misses the training targets by a mean square of "
            f"{details['jitter_misfit']:.2g}."
        )
    if count := details["conflicting_train"]:
        found.append(
            f"Some training points ({count:,}) repeat an earlier input with another target. No "
            "function fits both, so the hypotheses pass through their mean target."
        )
    if count := details["pinned_test"]:
        found.append(
            f"Some test points ({count:,}) are also training points, so every hypothesis gives "
            "them the training target."
        )
    return found + _inaccuracy(details)


def nearly_identity(gram: Gram, bandwidth: float, unexplained: float) -> list[str]:
    if unexplained < 0.9:
        return []
    sample = slice(None, None, max(1, len(gram) // _SAMPLE))
    squared = gram.squared_distances(sample, sample)
    if not squared.any():
        return []
    typical = torch.median(squared[squared > 0].cpu())
    if gram.kernel(typical.clone()) > 0.01:
        return []
    return [
        f"The kernel is nearly the identity at bandwidth {bandwidth:g}: points typically lie "
        f"{bandwidth * float(typical.sqrt()):.3g} apart, and training removes only "
        f"{max(0.0, 1 - unexplained):.1%} of the variance at the test points. The bits are "
        "close to those of untrained hypotheses; a wider bandwidth would use the training data."
    ]


def _inaccuracy(details: dict[str, Any]) -> list[str]:
    curve = details["error"]
    doubtful = [
        index
        for index, (error, bits) in enumerate(zip(curve["errors"], curve["bits"], strict=True))
        if error > max(_DOUBTFUL * bits, 0.1)
    ]
    if details["jitter"] and details["precision"] == "float32":
        return ["With jitter in float32 the error cannot be estimated. Use float64, or add noise."]
    traded = details["precision"] == "float32" or (details["blocks"] > 1 and not details["jitter"])
    if traded and details["relative_error"] > TOLERANCE:
        return [
            f"The {details['method']} solver in {details['precision']} has an estimated relative "
            f"error of {details['relative_error']:.1g} in the far tail. The dense solver in "
            "float64 is more accurate, if there is memory for it."
        ]
    if doubtful and not traded:
        limit = curve["targets"][min(doubtful[-1] + 1, len(curve["targets"]) - 1)]
        return [
            f"Bits at targets below about {limit:.2g} depend on rounding or jitter by more than "
            "1%, and may show as infinite: the hypotheses barely vary in some directions. A "
            "narrower bandwidth or a rougher kernel, such as matern32, resolves smaller targets."
        ]
    return []
