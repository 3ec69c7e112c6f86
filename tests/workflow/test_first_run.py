"""The tiny preset, from a source archive without git, in a path with spaces."""

import csv
import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import biasbound as bb
from biasbound.pipeline.receipts import intact_receipt
from tests.workflow.project import TABLE1

HOSTILE = r"=1+1 \input{x} $\frac$ 50% | <b>&[red] $(touch owned) {a}"


def assert_made_as_planned(project, jobs):
    for job in jobs:
        receipt = intact_receipt(project / job.folder, job.key)
        assert receipt, job.rule
        assert receipt.loaded == {}, f"{job.rule} loaded code that its key leaves out"
        if job.kind == "report":
            drawn = {Path(name).name for name in receipt.files}
            assert drawn - {"record.json"} == {output.name for output in job.outputs}
            assert "nothing to draw" not in (project / job.folder / "record.json").read_text()
    assert not list(project.root.glob("[dr]*/**/.partial-*"))


def test_the_default_target_makes_just_its_own_jobs(finished):
    assert "run 'tiny' on the CPU." in finished.outputs[0]
    assert "Table 1." in finished.outputs[1]
    assert "] networks mnist 0-8\n" in finished.outputs[0]
    assert "wildcards:" not in finished.outputs[0]
    assert "wildcards:" in "".join(
        log.read_text() for log in finished.root.glob(".snakemake/log/*")
    )
    assert_made_as_planned(finished, finished.jobs())
    made = {folder for folder in finished.receipts() if folder.parts[0] == "data"}
    assert made == {job.folder for job in finished.jobs() if job.kind == "artifact"}


def test_beyond_makes_the_rest_and_leaves_the_papers_results_alone(project):
    before = project.receipts()
    output = project.snakemake("beyond", "--cores", "2")
    assert "results/tiny/comparison_beyond/: comparison" in output
    assert_made_as_planned(project, project.jobs("beyond"))
    assert before.items() < project.receipts().items()
    assert project.pending("all", "beyond") == set()


def test_the_raw_losses_are_the_librarys(finished):
    losses = pd.read_csv(finished / "results/tiny/data/losses.csv").query("space == 'network'")
    space = bb.NetworkSpace(16, 1, 3, batch_size=20, learning_rate=0.01, device="cpu")
    expected = space.losses(bb.load_task("mnist-5k", train=300, test=20), 8, seed=0)
    assert list(losses.loss) == pytest.approx(expected, rel=1e-12)


def test_comments_touches_and_lost_state_leave_nothing_to_do(project):
    project.append("config.yaml", "# a remark\n")
    project.replace("src/biasbound/spaces/network/space.py", '"""', '# a remark\n\n"""Reworded. ')
    shutil.rmtree(project / ".snakemake")
    for stamp in project.root.glob("data/*/*_bits/*/.done"):
        stamp.unlink()
    for index, file in enumerate(project.root.glob("[dr]*/**/*")):
        os.utime(file, (4e9, 4e9) if index % 2 else (1e9, 1e9))
    output = project.snakemake()
    assert "Nothing to be done" in output
    assert output.count("Table 1.") == 1


def test_own_data_becomes_a_row_and_its_title_stays_text(project, own_table):
    own_table["title"] = HOSTILE
    before = project.receipts()
    project.snakemake(TABLE1)
    table = project / "results/tiny/table1/table1_details"
    with table.with_suffix(".csv").open(newline="") as file:
        rows = {row["Task"]: row for row in csv.DictReader(file)}
    assert rows[f"'{HOSTILE}"]["Train points"] == "48"
    assert list(rows)[:2] == ["Pendulum", "MNIST sample"]  # as in config.yaml, whatever overrides
    assert list(rows)[-1] == f"'{HOSTILE}"
    assert rows["MNIST sample"]["Train points"] == "300"
    assert r"\textbackslash{}input\{x\}" in table.with_suffix(".tex").read_text()
    assert r"\input{x}" not in table.with_suffix(".tex").read_text()
    assert r"\| \<b\>" in table.with_suffix(".md").read_text()
    assert not (project / "owned").exists()
    made = {folder for folder, _ in project.receipts().items() - before.items()}
    assert all(f.parts[0] == "results" or f.parts[3].startswith("mine-") for f in made)


def test_planning_the_papers_run_loads_no_heavy_library(project):
    output = project.run(sys.executable, "-X", "importtime", "-m", "snakemake", "--dry-run")
    imported = set(re.findall(r"^import time:.*\| +(\S+)$", output, re.MULTILINE))
    assert "biasbound.pipeline.planner" in imported
    assert not {"torch", "matplotlib", "dvc"} & imported
