from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch

from biasbound.certificates.network import ReluNetwork


def _random_network(widths, seed=0, biases=True):
    generator = torch.Generator().manual_seed(seed)
    weights = [torch.randn(b, a, generator=generator) / a**0.5 for a, b in pairwise(widths)]
    shifts = [0.1 * torch.randn(b, generator=generator) for b in widths[1:]]
    return ReluNetwork(weights, shifts if biases else None)


def _descend(network, x, y, steps, rate=0.3):
    model = network.to_sequential()
    for _ in range(steps):
        loss = torch.nn.functional.cross_entropy(model(x), y)
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        for parameter, gradient in zip(model.parameters(), gradients, strict=True):
            parameter.data -= rate * gradient
    return ReluNetwork.from_sequential(model)


def _blobs(count, seed, flipped=0.0):
    """Three classes far apart. A share `flipped` of the labels moves on by one class."""
    generator = torch.Generator().manual_seed(seed)
    y = torch.randint(3, (count,), generator=generator)
    x = 0.15 * torch.randn(count, 8, generator=generator, dtype=torch.float64)
    x[torch.arange(count), y] += 1.5
    return x, (y + (torch.rand(count, generator=generator) < flipped)) % 3


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(network=_random_network, trained=_descend, blobs=_blobs)


@pytest.fixture(scope="session")
def learned(make):
    """Two hidden layers: a prior trained on points of its own, then trained on the sample."""
    prior = make.trained(make.network((8, 16, 16, 3)), *make.blobs(100, seed=1), steps=60)
    x, y = make.blobs(600, seed=2)
    return SimpleNamespace(prior=prior, network=make.trained(prior, x, y, 3, 0.1), x=x, y=y)
