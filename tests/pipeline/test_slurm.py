"""The choice of a device on a cluster, with a stand-in for sinfo."""

import pytest

from biasbound.pipeline.config.slurm import SlurmConfig
from biasbound.pipeline.slurm import check_interpreter, choose_device
from biasbound.support.errors import ResourceError

NO_GPUS = "printf 'batch* (null)\\n'"
ALL_GPUS = "printf 'batch* (null)\\nbatch* gpu:a100:4(S:0-1)\\n'"
GPUS_APART = "printf 'batch* (null)\\nfast gpu:4\\n'"
NO_ANSWER = "exit 1"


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
