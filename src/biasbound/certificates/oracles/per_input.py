"""The sparse oracle with a set T that bounds the noise only along the network's own activations."""

from typing import ClassVar

from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.oracles.sparse import SparseOracle
from biasbound.certificates.oracles.tails import chi_quantile, normal_quantile, spectral_radius
from biasbound.certificates.oracles.threshold import Slack


class PerInputOracle(SparseOracle):
    """slack(F) = s_k [F(q) A + F(p) (A + e) + R(q) e].

    D_k a is s_k ||a|| times a standard Gaussian vector. F bounds that vector's length or its
    entries, and R bounds ||D_k||_2 / s_k.
    """

    refines: ClassVar[str | None] = None

    def slack(self, layer: int, setting: Setting, q: float, length: Tensor, drift: Tensor) -> Slack:
        noise, shape = setting.noise[layer], self.shapes[layer]
        noisy_hidden, noisy_last = sum(s > 0 for s in setting.noise[:-1]), setting.noise[-1] > 0
        # p is split over a length and the entries of each hidden layer, and one gap of the last.
        # q also pays for each layer's spectral norm.
        p_each = setting.p / max(1, 2 * noisy_hidden + noisy_last)
        q_each = q / max(1, 3 * noisy_hidden + 2 * noisy_last)
        common = noise * spectral_radius(shape, q_each) * drift + self.rounding[layer] * length

        def slack(on_w: float, on_u: float) -> Tensor:
            return noise * (on_w * length + on_u * (length + drift)) + common

        units = shape[0]
        if layer == len(self.shapes) - 1:
            # T bounds the gap to u's strongest rival alone; which class that is, is not known.
            gap = slack(normal_quantile(q_each / (units - 1)), normal_quantile(p_each))
            return Slack(gap, gap)
        return Slack(
            length=slack(chi_quantile(units, q_each), chi_quantile(units, p_each)),
            entry=slack(normal_quantile(q_each / units), normal_quantile(p_each / units)),
        )
