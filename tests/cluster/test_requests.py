"""What jobs would ask of a cluster, with a stand-in for sinfo."""

import os
import re

import pytest

from biasbound.cli.init import write_workflow
from biasbound.pipeline.config.slurm import SlurmConfig
from biasbound.pipeline.slurm import check_interpreter, choose_device
from biasbound.support.errors import ResourceError
from tests.cluster.folders import TINY, snakemake, write_program

NO_GPUS = "printf 'batch* (null)\\n'"
ALL_GPUS = "printf 'batch* (null)\\nbatch* gpu:a100:4(S:0-1)\\n'"
GPUS_APART = "printf 'batch* (null)\\nfast gpu:4\\n'"
NO_ANSWER = "exit 1"


@pytest.fixture
def sinfo(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return lambda script: write_program(tmp_path / "bin/sinfo", script)


@pytest.mark.parametrize(
    ("listing", "wanted", "site", "device"),
    [
        (NO_GPUS, "auto", {}, "cpu"),
        (ALL_GPUS, "auto", {}, "cuda"),
        (ALL_GPUS, "auto", {"partition": "batch"}, "cuda"),
        (ALL_GPUS, "cpu", {"gres": "gpu:1"}, "cpu"),
        (GPUS_APART, "auto", {"partition": "batch", "gpu_partition": "fast"}, "cuda"),
        (GPUS_APART, "auto", {"partition": "batch,fast"}, "cuda"),
        (NO_ANSWER, "auto", {}, "cpu"),
        (NO_ANSWER, "auto", {"gpu_partition": "fast"}, "cuda"),
        (NO_ANSWER, "cuda", {}, "cuda"),
    ],
)
def test_the_device(sinfo, capsys, listing, wanted, site, device):
    sinfo(listing)
    assert choose_device(wanted, SlurmConfig(**site)) == device
    assert capsys.readouterr().err == ""


def test_gpus_in_another_partition_are_pointed_out(sinfo, capsys):
    sinfo(GPUS_APART)
    assert choose_device("auto", SlurmConfig()) == "cpu"
    assert "gpu_partition can be fast" in capsys.readouterr().err


@pytest.mark.parametrize(("wanted", "site"), [("cuda", {}), ("auto", {"gpu_partition": "batch"})])
def test_asking_for_gpus_where_there_are_none_is_an_error(sinfo, wanted, site):
    sinfo(GPUS_APART)
    with pytest.raises(ResourceError, match=r"no GPU in the partition .* can be fast"):
        choose_device(wanted, SlurmConfig(**site))


def test_an_interpreter_that_jobs_could_not_start_is_named(monkeypatch):
    monkeypatch.setattr("sys.executable", "/my clone/.venv/bin/python")
    with pytest.raises(ResourceError, match=r"my clone.* no space"):
        check_interpreter()


def planned(folder, *arguments):
    """Each job's rule and resources, from a dry run with the profile."""
    write_workflow(folder)
    output = snakemake(folder, "--dry-run", "--profile", "profiles/slurm", *arguments)
    jobs = re.findall(r"^rule (\w+):$.*?resources: (.*?)$", output, re.MULTILINE | re.DOTALL)
    return [
        (rule, dict(re.findall(r"(\w+)=([^,]+)", text))) for rule, text in jobs if rule != "all"
    ]


def test_the_profile_combines_with_a_config_file_and_with_config(sinfo, tmp_path):
    sinfo(GPUS_APART)
    site = "execution={slurm: {account: 1234, gpu_partition: fast, gres: 'gpu:a100:1'}}"
    jobs = planned(tmp_path, "--configfile", TINY, "--config", site, "network={count: 150}")
    assert {resources["slurm_account"] for _, resources in jobs} == {"1234"}
    places = [(rule, job.get("slurm_partition"), job.get("gres")) for rule, job in jobs]
    assert places.count(("networks", "fast", "gpu:a100:1")) == 2
    assert ("network_bits", None, None) in places
    assert not any("gpu" in resources for _, resources in jobs)


def test_the_papers_run_on_a_cluster_without_gpus(sinfo, tmp_path):
    sinfo(NO_GPUS)
    jobs = planned(tmp_path)
    assert {resources["gpu"] for _, resources in jobs} == {"0"}
    assert min(int(job[name]) for _, job in jobs for name in ("runtime", "mem_mb")) > 0
    chunks = [int(resources["runtime"]) for rule, resources in jobs if rule == "networks"]
    assert len(chunks) == 50
    assert max(chunks) <= 4 * 60
