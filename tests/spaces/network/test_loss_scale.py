import numpy as np
import pytest

import biasbound as bb


def test_the_loss_is_the_mean_over_test_points_whatever_their_number():
    # A sum of batch means divided by the number of points would fall 128-fold here.
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(40, 3)), generator.normal(size=40)
    space = bb.NetworkSpace(width=8, depth=1, epochs=1, device="cpu")
    once, repeated = (
        space.losses(bb.Task(x, y, np.repeat(x[:1], n, 0), np.repeat(y[:1], n)), count=2)
        for n in (1, 256)
    )
    assert once.min() > 0
    assert repeated == pytest.approx(once, rel=1e-5)
