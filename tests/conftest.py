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


FAKE_TORCH = """
import os
from types import SimpleNamespace
__version__ = "0"
cuda = SimpleNamespace(
    is_available=lambda: "DRIVER_TOO_OLD" not in os.environ,
    is_initialized=lambda: False,
    device_count=lambda: 1,
)
def device(name):
    return SimpleNamespace(type=name, index=None)
def ones(count, device):
    assert "CARD_TOO_OLD" not in os.environ, "no kernel image is available"
    return SimpleNamespace(sum=lambda: SimpleNamespace(item=lambda: count))
"""


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """Fakes of the GPUs, and of the torch that sees them. It gives their folder."""
    fakes = tmp_path / "fakes"
    fakes.mkdir()
    (fakes / "torch.py").write_text(FAKE_TORCH)
    (fakes / "nvidia-smi").write_text("#!/bin/sh\nprintf '0, Card A\\n1, Card B\\n2, Card C\\n'\n")
    (fakes / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{fakes}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(fakes))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("biasbound.pipeline.digests._remembered", {})
    return fakes


@pytest.fixture
def sinfo(tmp_path, monkeypatch):
    """Takes the script of a stand-in for sinfo. Slurm's other commands only fail."""
    from tests.workflow.commands import write_program

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    # The executor plugin looks for these even in a dry run.
    for name in ("sbatch", "squeue", "sacct", "sacctmgr", "scontrol"):
        write_program(tmp_path / "bin" / name, "exit 1")
    return lambda script: write_program(tmp_path / "bin/sinfo", script)
