"""The exact law of the test loss of a Gaussian process hypothesis."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from biasbound.laws.generalized_chi2 import GeneralizedChi2, non_negative
from biasbound.support.checks import finite_array, positive_number, whole_number
from biasbound.support.errors import ArtifactError, DataError

# An eigenvalue this far under its squared residual adds a constant, to any precision.
_NEGLIGIBLE = 1e-100


class KernelLaw(GeneralizedChi2):
    """n k loss = sum_i l_i chi2(k, b_i / l_i), with the constant b_i where l_i = 0.

    On n test points each of the k outputs is Gaussian, with the covariance U diag(l) U'. With M
    the mean and Y the targets, b_i is the squared norm of row i of U'(M - Y). Eigenvalues that
    rounding made negative count as zero. `details` holds what the solver reports of its work.
    """

    def __init__(
        self,
        eigenvalues: Any,
        squared_residuals: Any,
        outputs: int,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        clipped = np.maximum(finite_array(eigenvalues, "eigenvalues"), 0)
        self.eigenvalues = non_negative(clipped, "eigenvalues")
        self.squared_residuals = non_negative(squared_residuals, "squared_residuals")
        self.outputs = whole_number(outputs, "outputs")
        self.details = dict(details or {})
        self.n_test = len(self.eigenvalues)
        if not self.n_test or len(self.squared_residuals) != self.n_test:
            raise DataError(
                "give one eigenvalue and one squared residual for each test point, not "
                f"{self.n_test} and {len(self.squared_residuals)}"
            )
        values = self.n_test * self.outputs
        random = self.eigenvalues > _NEGLIGIBLE * self.squared_residuals
        super().__init__(
            weights=self.eigenvalues[random] / values,
            df=self.outputs,
            nc=self.squared_residuals[random] / self.eigenvalues[random],
            offset=math.fsum(self.squared_residuals[~random]) / values,
        )

    def __repr__(self) -> str:
        return f"KernelLaw(n_test={self.n_test}, outputs={self.outputs}, mean={self.mean:.6g})"

    @property
    def floor(self) -> float:
        """The loss that every hypothesis has in the directions where all of them agree."""
        return self.offset

    def infinite_reason(self, target: float) -> str | None:
        """Why no hypothesis reaches `target`, or None if the bits are finite."""
        target = positive_number(target, "target", allow_zero=True)
        if target > self.floor or math.isfinite(self.bits(target)):
            return None
        if self.floor == 0:
            return "A loss of exactly 0 has probability zero: choose a target above 0."
        return (
            f"No hypothesis has a loss under {self.floor:.6g}, so the target {target:.6g} is out "
            "of reach: in some directions the hypotheses are wrong and do not vary. A test point "
            "that repeats a training point with another label does that, and so do eigenvalues "
            "that rounding or an unconverged solver left at zero."
        )

    def to_record(self) -> dict[str, Any]:
        return {
            "eigenvalues": self.eigenvalues.tolist(),
            "squared_residuals": self.squared_residuals.tolist(),
            "outputs": self.outputs,
            "details": dict(self.details),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "KernelLaw":
        try:
            spectrum = record["eigenvalues"], record["squared_residuals"]
            return cls(*spectrum, record["outputs"], record["details"])
        except KeyError as error:
            raise ArtifactError(f"the record of a kernel law lacks {error}") from None
