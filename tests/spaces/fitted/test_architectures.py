import numpy as np
import pytest
import torch
from scipy.signal import correlate

from biasbound.spaces.fitted.architectures import (
    DotProductKernel,
    RandomConvolution,
    channels_first,
)
from biasbound.support.errors import DataError

ALL = slice(None)


def test_the_mlp_kernel_is_the_covariance_of_wide_random_networks():
    rng, width, networks = np.random.default_rng(0), 300, 100
    x = rng.normal(size=(6, 4)) / 2
    covariance = np.zeros((3, 6, 6))
    for _ in range(networks):
        values = x @ rng.normal(size=(4, width)) + 0.3**0.5 * rng.normal(size=width)
        for layer in covariance:
            hidden = np.maximum(values, 0) * (2 / width) ** 0.5
            layer += hidden @ hidden.T / networks  # of an output with standard normal weights
            values = hidden @ rng.standard_normal((width, width), np.float32)
    kernels = [
        DotProductKernel(torch.tensor(x), 0.3, depth)(ALL, ALL).numpy() for depth in range(4)
    ]
    for depth in (1, 2, 3):
        distances = [
            np.linalg.norm(each - covariance[depth - 1]) / np.linalg.norm(each) for each in kernels
        ]
        assert distances[depth] < 0.04
        assert np.argmin(distances) == depth


def test_a_zero_input_without_bias_has_no_variance():
    kernel = DotProductKernel(torch.tensor([[0.0, 0], [1, 1]]).double(), 0.0, 2)(ALL, ALL)
    np.testing.assert_allclose(kernel, [[0, 0], [0, 2]])


def test_the_convolution_against_scipy(device):
    images = np.random.default_rng(0).random((2, 3, 16, 17))
    convolution = RandomConvolution(images.shape[1:], 4, seed=0)
    out = torch.empty(2, convolution.features, dtype=torch.float64, device=device)
    convolution(images, 2.0, out)
    maps = correlate(images[1] / 2, convolution.weights[3].numpy(), "valid")[0].clip(0)
    pooled = [[maps[i : i + 3, j : j + 3].mean() for j in range(0, 11, 2)] for i in range(0, 11, 2)]
    np.testing.assert_allclose(out[1].view(4, 6, 6)[3].cpu(), pooled, atol=1e-5)


def test_images_in_every_layout():
    for shape in [(5, 3, 9, 8), (5, 9, 8, 3)]:
        assert channels_first(np.zeros(shape)).shape == (5, 3, 9, 8)
    assert channels_first(np.zeros((5, 9, 8))).shape == (5, 1, 9, 8)
    with pytest.raises(DataError, match="Reshape flat rows"):
        channels_first(np.zeros((5, 64)))
