import os

# Test workers run side by side, so each keeps to one thread. Set before NumPy or torch loads.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def no_dataset_hosts(monkeypatch, tmp_path_factory):
    """An empty mirror, so that no test reaches a real host or the user's datasets by accident."""
    scratch = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("BIASBOUND_MIRROR", str(scratch / "empty-mirror"))
    monkeypatch.setenv("BIASBOUND_DATA", str(scratch / "datasets"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def blobs():
    """Three overlapping classes in 12 dimensions, with text labels."""
    import numpy as np

    from biasbound.tasks.task import Task

    rng = np.random.default_rng(0)
    centres, y = 1.2 * rng.normal(size=(3, 12)), rng.integers(3, size=3000)
    x, labels = centres[y] + 1.6 * rng.normal(size=(3000, 12)), np.array(["c", "a", "b"])[y]
    return Task(x[:2000], labels[:2000], x[2000:], labels[2000:], name="blobs")
