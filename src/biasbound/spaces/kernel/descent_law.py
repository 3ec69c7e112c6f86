"""The loss law that Algorithm 1's weights imply, converged or not."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from biasbound.laws.kernel_law import KernelLaw
from biasbound.spaces.kernel.cautions import nearly_identity
from biasbound.spaces.kernel.gram import Gram
from biasbound.spaces.kernel.spectrum import Spectrum

_ROUNDING = 1e-14
_NOTABLE_RESIDUAL, _NOTABLE_REPAIR = 1e-2, 1e-4


def descent_law(
    gram: Gram, predicted: Tensor, test_targets: np.ndarray, details: dict[str, Any]
) -> KernelLaw:
    """The mean K(X*, X) alpha and the covariance K(X*, X*) - K(X*, X) A, repaired.

    Short of convergence that matrix is neither symmetric nor positive. Its symmetric part, with
    negative eigenvalues set to zero, is the nearest covariance in the Frobenius norm.
    `predicted` is K(X*, X) [alpha, A]; it is freed early unless the caller holds it.
    """
    n_test, outputs = test_targets.shape
    of_alpha, of_a = slice(outputs), slice(outputs, None)
    test = slice(len(gram) - n_test, len(gram))
    raw = gram(test, test).sub_(predicted[:, of_a])
    misses = torch.from_numpy(test_targets).to(predicted) - predicted[:, of_alpha]
    del predicted
    norm = max(float(torch.linalg.norm(raw)), 1e-300)
    asymmetry = float(torch.linalg.norm(raw - raw.T)) / 2 / norm
    raw = (raw + raw.T).div_(2)
    spectrum = Spectrum(raw)
    values = spectrum.values.cpu().numpy()
    values[abs(values) < _ROUNDING * max(1, values[-1])] = 0  # as equal test points leave
    repair = {
        "asymmetry": asymmetry,
        "negative_eigenvalues": int((values < 0).sum()),
        "smallest_eigenvalue": float(values.min()),
        "relative_change": float(np.hypot(asymmetry, np.linalg.norm(values[values < 0]) / norm)),
    }
    details = details | {"repair": repair}
    squared = spectrum.to_eigenbasis(misses).square().sum(dim=1).cpu().numpy()
    details["warnings"] = _cautions(details, squared[values < 0].sum() / test_targets.size)
    details["warnings"] += nearly_identity(gram, details["bandwidth"], float(values.mean()))
    return KernelLaw(values.clip(min=0), squared, outputs, details)


def _cautions(details: dict[str, Any], floor: float) -> list[str]:
    found, repair = [], details["repair"]
    if max(details["alpha_residual"], details["a_residual"]) > _NOTABLE_RESIDUAL:
        found.append(
            f"Gradient descent has not converged at epoch {details['epoch']}: the relative "
            f"residuals are {details['alpha_residual']:.2g} for alpha and "
            f"{details['a_residual']:.2g} for A. These hypotheses do not fit the training data, "
            "so their bits can differ from those of the kernel space."
        )
    negative = repair["negative_eigenvalues"]
    if repair["relative_change"] > _NOTABLE_REPAIR or negative:
        clipped = (
            f" Its negative eigenvalues ({negative:,}) were set to zero, so no hypothesis has a "
            f"loss under {floor:.3g}: that floor comes from the solver, not from the task."
        )
        found.append(
            "The covariance was made symmetric and positive, which changed it by "
            f"{repair['relative_change']:.2g} of its norm.{clipped if negative else ''}"
        )
    return found
