import warnings

import numpy as np
import pytest

import biasbound as bb
from biasbound.laws.kernel_law import UnresolvedWarning
from biasbound.laws.stored import law_from_record, law_to_record


def noise_on_a_line():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    return bb.Task(x[:40], y[:40], x[40:], y[40:])


@pytest.mark.parametrize("target", [0.5, [0.1, 0.5]])
def test_bits_that_the_jitter_decides_come_with_a_warning(target):
    law = bb.KernelSpace(device="cpu").loss_law(noise_on_a_line())
    with pytest.warns(UnresolvedWarning, match=r"target 0\.5"):
        law.bits(target)


@pytest.mark.filterwarnings("error")
def test_an_estimate_carries_that_warning_even_from_a_stored_law():
    law = bb.KernelSpace(device="cpu").loss_law(noise_on_a_line())
    stored = law_from_record(law_to_record(law))
    estimate = stored.estimate(0.5)
    assert law.yardstick.applied(estimate) == law.estimate(0.5)
    assert not estimate.is_resolved
    assert "too small for the solver" in estimate.warnings[-1]
    with pytest.warns(UnresolvedWarning):
        assert stored.bits(0.5) == estimate.bits


def test_resolved_bits_come_without_one():
    noisy = bb.KernelSpace(noise=0.1, device="cpu").loss_law(noise_on_a_line())
    singular = bb.KernelSpace(device="cpu").loss_law(bb.load_task("pendulum", train=1000))
    assert singular.details["jitter"] > 0
    with warnings.catch_warnings():
        warnings.simplefilter("error", UnresolvedWarning)
        assert noisy.bits(0.5) > 0
        assert singular.bits(1e-3) == pytest.approx(0, abs=1e-9)
