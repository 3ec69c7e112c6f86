"""After a fault, the next run recovers, or says what to do, and gives the same tables."""

import csv
import json
import os
import resource
import shutil
import signal

import pytest

from biasbound.pipeline.receipts import RECEIPT
from tests.workflow.project import TABLE1, wait_until

# The moment at which the jobs' end finds the scheduler, when a whole process group is signalled.
SIGTERM_UNDER_THE_LOCK = """
import signal, time
from snakemake.scheduling.job_scheduler import JobScheduler

error_jobs = JobScheduler._error_jobs

def signalled(scheduler):
    JobScheduler._error_jobs = error_jobs
    signal.raise_signal(signal.SIGTERM)
    time.sleep(0.2)
    error_jobs(scheduler)

JobScheduler._error_jobs = signalled
"""


def rows_by_task(path):
    with path.open(newline="") as file:
        return {row["Task"]: row for row in csv.DictReader(file)}


def test_killing_everything_loses_only_the_network_in_flight(project):
    tables = project.tables()
    shutil.rmtree(project / "data/private/networks")
    shutil.rmtree(project / "data/private/network_bits")
    shutil.rmtree(project / "results/tiny/table1")
    with project.running(
        *project.command(), environment={"PAUSE_AT": "network-000003.json"}
    ) as run:
        wait_until((project / "paused").exists, run)
        os.killpg(run.pid, signal.SIGKILL)
    assert "Trained 5 networks and reused 3." in project.snakemake()
    assert project.tables() == tables


def test_a_job_that_outlives_its_snakemake_is_waited_for(project, tmp_path):
    command = project.command("--until", "upper_bounds")
    shutil.rmtree(project / "data/private/upper_bounds")
    shutil.rmtree(project / "results/tiny/table1")
    log = tmp_path / "output"
    with (
        log.open("a") as output,
        project.running(*command, environment={"PAUSE_AT": "record.json"}, stdout=output) as first,
    ):
        wait_until((project / "paused").exists, first)
        assert "another snakemake is running" in project.snakemake(fails=True)
        during = project.contents()
        assert "upper_bounds" in project.pending()
        for option in ("--list-rules", "--rulegraph", "--summary"):
            assert "draw_table1" in project.snakemake(option)
        assert project.contents() == during
        first.kill()
        with project.running(*command, stdout=output) as second:
            wait_until(lambda: "Waiting for an earlier job" in log.read_text(), second)
            (project / "paused").unlink()
            assert second.wait() == 0, log.read_text()
    assert project.pending() == {"draw_table1", "draw_comparison", "draw_summary"}


def test_a_full_disk_is_named_and_leaves_nothing_that_passes_for_finished(project):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 1, len(whole) - 1))

    task = project.folder("task")
    whole = (project / task / "task.npz").read_bytes()
    shutil.rmtree(project / task)
    output = project.run(*project.command(f"{task}/.done"), fails=True, preexec_fn=fill_disk)
    assert f"{task} failed" in output
    assert "Free some disk space and run again" in output
    assert not list((project / task.parent).rglob("*.npz"))
    project.run(*project.job_command("task"))
    assert (project / task / "task.npz").read_bytes() == whole
    assert not project.pending()


def test_damage_is_repaired_and_nothing_else_is_made_again(project):
    tables = project.tables()
    network = project / project.folder("networks") / "record.json"
    times = network.stat().st_atime_ns, network.stat().st_mtime_ns
    network.write_text(network.read_text().replace('"loss": 0.', '"loss": 1.', 1))
    os.utime(network, ns=times)
    (project / project.folder("upper_bounds") / RECEIPT).write_text('{"format": "biasb')
    (project / "results/tiny/table1/table1.csv").unlink()
    before = project.receipts()
    assert "Trained 0 networks and reused 8." in project.snakemake()
    assert project.made_since(before, "data") == {"networks", "upper_bounds"}
    assert project.tables() == tables
    assert not project.pending()


@pytest.mark.parametrize(
    "content", [None, [], {}, {"files": 3}, {"key": "0"}, {"inputs": {}}], ids=str
)
def test_a_receipt_that_is_wrong_vouches_for_nothing(project, content):
    path = project / "results/tiny/table2" / RECEIPT
    stored = json.loads(path.read_text())
    stored["content"] = {**stored["content"], **content} if content else content
    path.write_text(json.dumps(stored))
    assert "draw_table2" in project.pending()


def test_an_artifact_of_a_later_release_is_left_alone(project):
    project.replace(project.folder("descent") / RECEIPT, '"version": 1', '"version": 2')
    before = project.contents()
    assert "upgrade biasbound" in project.snakemake(fails=True)
    assert project.contents() == before


def test_a_failed_download_lets_other_tasks_finish_and_names_its_key(project):
    project.settings = {"tasks": {"cifar10": {"enabled": True}, "pendulum": {"enabled": True}}}
    before = project.receipts()
    output = project.snakemake(TABLE1, "--until", "task", fails=True)
    summary = output[output.index("biasbound: data/datasets/cifar10 failed") :]
    assert "cifar-10-binary.tar.gz" in summary
    assert "tasks.cifar10.enabled" in summary
    (made,) = project.receipts().keys() - before.keys()
    assert made.name.startswith("pendulum-")
    assert not list((project / "data/datasets").rglob("*.gz"))


def test_a_failed_download_withholds_no_other_tasks_tables(project):
    complete = rows_by_task(project / TABLE1)["MNIST sample"]
    project.settings = {"tasks": {"cifar10": {"enabled": True}}}
    output = project.snakemake(TABLE1, "table2", fails=True)
    assert "biasbound: results/tiny/table1/ is drawn without cifar10." in output
    assert "biasbound: data/datasets/cifar10 failed" in output
    rows = rows_by_task(project / TABLE1)
    for column in ("Kernel, exact", "Network, extrapolated"):
        assert rows["MNIST sample"][column] == complete[column]
        assert rows["CIFAR-10"][column] == "download failed"
        assert rows["Omniglot"][column] == "not run"
    table2 = (project / "results/tiny/table2/table2.md").read_text()
    assert "| download failed |" in table2
    assert "Incomplete: the download failed for CIFAR-10." in table2
    assert "switched off in the config: Pendulum, Omniglot" in table2
    assert {"fetch", "draw_table1", "draw_table2"} <= project.pending(TABLE1, "table2")


def test_a_disk_that_is_full_from_the_start_gives_one_message(project):
    # Only once the rules are read, since Snakemake copies them to its temporary folder.
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))"
    project.append("Snakefile", f"\nimport resource\n{limit}\n")
    (project / TABLE1).unlink()
    output = project.run(*project.command(TABLE1), fails=True)
    assert output.count("Free some disk space and run again") == 1


def test_sigterm_ends_a_run_whose_scheduler_is_busy(project):
    project.append("Snakefile", SIGTERM_UNDER_THE_LOCK)
    (project / TABLE1).unlink()
    with project.running(*project.command(TABLE1)) as run:
        output = run.communicate(timeout=120)[0]
    assert run.returncode
    assert "Will exit after finishing currently running jobs" in output
