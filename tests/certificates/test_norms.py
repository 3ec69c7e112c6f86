import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from biasbound.certificates.norms import MatrixNorms, spectral_bound


def largest_singular_value(matrix):
    return float(torch.linalg.svdvals(matrix)[0]) if matrix.numel() else 0.0


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 30), st.integers(-90, 90))
def test_spectral_bound_is_above_the_svd_and_close(rows, columns, rank, exponent):
    generator = torch.Generator().manual_seed(rows)
    left, right = (torch.randn(n, rank, generator=generator).double() for n in (rows, columns))
    matrix = left @ right.T * 10.0**exponent
    exact = largest_singular_value(matrix)
    assert exact <= spectral_bound(matrix, 10) <= 1.002 * exact
    assert exact <= spectral_bound(matrix, 4) <= 30 ** (1 / 32) * exact


@pytest.mark.parametrize("value", [0.0, 1e-200])
def test_underflow_does_not_hide_a_norm(value):
    assert 3 * value <= spectral_bound(torch.full((3, 3), value, dtype=torch.float64), 4) < 1e-100


def test_masked_norms_against_explicit_sub_matrices(device):
    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(20, 30, generator=generator).double()
    weight[1] = weight[0] + 1e-9  # their difference cancels
    shares = torch.linspace(0, 1, 25)[:, None]
    rows, columns = (torch.rand(25, n, generator=generator) < shares for n in weight.shape)
    labels = torch.arange(25) % 2
    norms = MatrixNorms(weight.to(device))
    masks = rows.double().to(device), columns.double().to(device)
    row_norms, differences = norms.rows(masks[1]), norms.differences(labels.to(device), masks[1])
    cheap, tight = norms.cheap(masks[0], row_norms), norms.tight(*masks)
    estimate = norms.estimate(*masks)
    for n in range(25):
        part = weight[:, columns[n]]
        exact = largest_singular_value(part[rows[n]])
        assert 0.7 * exact <= estimate[n] <= exact * (1 + 1e-5)
        assert exact <= tight[n] <= 1.05 * exact + 1e-100
        assert exact <= cheap[n] <= 1.001 * largest_singular_value(weight)
        for bound, matrix in ((row_norms, part), (differences, part[labels[n]] - part)):
            excess = bound[n].cpu() - matrix.norm(dim=1)
            assert 0 <= excess.min() <= excess.max() < 1e-3
