import numpy as np
import pytest

from biasbound.tasks.task import Task


@pytest.fixture(scope="session")
def blobs():
    """Three overlapping classes in 12 dimensions, with text labels."""
    rng = np.random.default_rng(0)
    centres, y = 1.2 * rng.normal(size=(3, 12)), rng.integers(3, size=3000)
    x, labels = centres[y] + 1.6 * rng.normal(size=(3000, 12)), np.array(["c", "a", "b"])[y]
    return Task(x[:2000], labels[:2000], x[2000:], labels[2000:], name="blobs")
