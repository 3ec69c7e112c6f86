"""What the theorem asks of an oracle."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from biasbound.certificates.grid import Setting
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.norms import MatrixNorms
from biasbound.certificates.rounding import EPSILON, round_up
from biasbound.certificates.sample import Activations


class Verdict(NamedTuple):
    """For each point, q and the effective dimensionality ratio tau."""

    q: Tensor
    dimension_ratios: Tensor


class Oracle(ABC):
    """An alarm, and a proof of how seldom it rings near one network.

    For each setting the alarm is a function of a network and a point with values in [0, 1], fixed
    before the sample. If any network u errs on the point, its mean on u + D must be 1 - p or more.
    """

    # An oracle with the same alarm that never proves more. Its best setting is tried too.
    refines: ClassVar[str | None] = None

    def __init__(self, network: ReluNetwork, norms: Sequence[MatrixNorms] | None = None) -> None:
        self.network = network
        self.norms = norms or [MatrixNorms(weight) for weight in network.weights]
        layers = [network.augmented(k) for k in range(len(network.weights))]
        self.shapes = [(layer.shape[0], layer.shape[1]) for layer in layers]
        # The computed h_k lies within rounding[k] * A_k of W_k times the computed a_{k-1}.
        self.rounding = [round_up((w.shape[1] + 2) * EPSILON * float(w.norm())) for w in layers]

    @abstractmethod
    def prove(self, points: Activations, setting: Setting) -> Verdict:
        """q >= the alarm's mean on w + D, for each point."""

    def guess(self, points: Activations, setting: Setting) -> Tensor:
        """Roughly `prove`'s q, and sooner. It guides the search and enters no certificate."""
        return self.prove(points, setting).q

    def check_moved(self, moved: Sequence[bool]) -> None:  # noqa: B027
        """Raise if the oracle has no proof for noise in the layers that left the prior."""

    def dimension_ratios(self, kept: Sequence[Tensor], like: Tensor) -> Tensor:
        """tau = sum_k |J_k| |J_{k-1}| / sum_k d_k d_{k-1}, from |J_1|, ..., |J_K|."""
        widths = self.network.widths
        sizes = [torch.full_like(like, widths[0]), *kept, torch.full_like(like, widths[-1])]
        used = torch.stack([sizes[k] * sizes[k + 1] for k in range(len(widths) - 1)]).sum(0)
        return used / sum(weight.numel() for weight in self.network.weights)
