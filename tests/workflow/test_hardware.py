"""How jobs share a machine. The GPUs, and the torch that sees them, are fakes."""

import itertools
import os
import shutil

import pytest

from biasbound.pipeline import digests
from biasbound.pipeline.config.run import ExecutionConfig
from biasbound.pipeline.hardware import find_hardware
from biasbound.support import devices
from biasbound.support.errors import ResourceError
from biasbound.support.gpus import visible_gpus
from biasbound.support.records import read_record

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
"""
# In place of training. It waits for company, so that jobs that may overlap do.
WATCHED_STAGE = """
import os, time
from pathlib import Path

def run(job):
    start = time.time()
    Path(f"started-{job.part.start}").touch()
    while len(list(Path().glob("started-*"))) < int(os.environ["COMPANY"]):
        time.sleep(0.05)
    time.sleep(0.5)
    job.write({"start": start, "end": time.time(), "device": job.device, "memory": job.memory_mb,
               "gpu": os.environ["CUDA_VISIBLE_DEVICES"], "threads": os.environ["OMP_NUM_THREADS"]})
"""


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """The environment's changes, which are also made in this process."""
    fakes = tmp_path / "fakes"
    fakes.mkdir()
    (fakes / "torch.py").write_text(FAKE_TORCH)
    (fakes / "nvidia-smi").write_text("#!/bin/sh\nprintf '0, Card A\\n1, Card B\\n2, Card C\\n'\n")
    (fakes / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{fakes}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(fakes))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(digests, "_remembered", {})
    return fakes


def watch_networks(project, execution, **environment):
    (project / "src/biasbound/pipeline/stages/networks.py").write_text(WATCHED_STAGE)
    shutil.rmtree(project / "data/private/networks")
    project.settings = {"execution": {"networks_per_job": 2, **execution}}
    project.environment.update(environment)
    output = project.snakemake("--cores", "4", "--until", "networks")
    records = (project / "data/private/networks").glob("*/*/record.json")
    return output, [read_record(record) for record in records]


def overlapping(jobs):
    pairs = itertools.combinations(jobs, 2)
    return [(a, b) for a, b in pairs if a["start"] < b["end"] and b["start"] < a["end"]]


def test_jobs_spread_over_the_visible_gpus_and_never_share_one(project, three_gpus):
    path = f"{project / 'src'}{os.pathsep}{three_gpus}"
    environment = {"CUDA_VISIBLE_DEVICES": "2,0", "PYTHONPATH": path, "COMPANY": "2"}
    output, jobs = watch_networks(project, {"memory_gb": 100}, **environment)
    assert "on 2 x Card C" in output
    assert [job["device"] for job in jobs] == ["cuda"] * 4
    assert {job["gpu"] for job in jobs} == {"0", "2"}
    assert overlapping(jobs)
    assert all(a["gpu"] != b["gpu"] for a, b in overlapping(jobs))

    (record,) = (project / "data/private/networks").glob("*/0-2/record.json")
    record.unlink()
    folder = record.parent.relative_to(project.root)
    output = project.job(folder, fails=True, environment={"DRIVER_TOO_OLD": "1"})
    assert "this job was planned for a GPU" in output


def test_cpu_jobs_keep_to_their_threads_and_to_the_machines_memory(project, three_gpus):
    environment = {"CUDA_VISIBLE_DEVICES": "0", "OMP_NUM_THREADS": "8", "COMPANY": "1"}
    _, jobs = watch_networks(project, {"device": "cpu", "memory_gb": 2}, **environment)
    assert [(job["device"], job["gpu"], job["threads"]) for job in jobs] == [("cpu", "", "1")] * 4
    assert all(1000 < job["memory"] <= 2000 for job in jobs)
    assert not overlapping(jobs)


def test_the_default_memory_follows_the_tightest_control_group(tmp_path, monkeypatch):
    (tmp_path / "jobs/mine").mkdir(parents=True)
    (tmp_path / "jobs/memory.max").write_text("1000000000\n")
    (tmp_path / "jobs/mine/memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/jobs/mine\n")
    monkeypatch.setattr(devices, "_CGROUPS", tmp_path)
    monkeypatch.setattr(devices, "_OWN_CGROUPS", tmp_path / "own")
    assert find_hardware(ExecutionConfig(device="cpu")).memory_mb == 900


def test_asking_for_cuda_without_a_gpu_stops_before_any_job(three_gpus, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(ResourceError, match=r"execution\.device is cuda, but no GPU is visible"):
        find_hardware(ExecutionConfig(device="cuda"))


def test_a_gpu_that_torch_cannot_use_gets_a_warning(three_gpus, monkeypatch, capsys):
    monkeypatch.setenv("DRIVER_TOO_OLD", "1")
    hardware = find_hardware(ExecutionConfig())
    assert (hardware.device, hardware.gpus) == ("cpu", [])
    assert "running on the CPU, as the installed torch cannot use" in capsys.readouterr().err
    with pytest.raises(ResourceError, match="torch cannot use the Card A"):
        find_hardware(ExecutionConfig(device="cuda"))


@pytest.mark.parametrize(
    ("allowed", "selectors"),
    [(None, "0 1 2"), ("1", "1"), ("-1", ""), ("2, 7, 0", "2"), ("GPU-ab,1,1", "GPU-ab 1")],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(three_gpus, monkeypatch, allowed, selectors):
    if allowed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert [gpu.selector for gpu in visible_gpus()] == selectors.split()
