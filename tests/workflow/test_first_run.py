"""The tiny preset, from a source archive without git, in a path with spaces."""

import csv
import os
import re
import shutil
import sys

from biasbound.pipeline.receipts import intact_receipt
from biasbound.support.records import read_record

HOSTILE = r"=1+1 \input{x} $\frac$ 50% | <b>&[red] $(touch owned) {a}"


def test_the_whole_tiny_preset_runs(finished):
    output, plan = (finished.root.parent / "output").read_text(), finished.plan()
    count = len(plan.jobs)
    assert f"run 'tiny' on the CPU. {count} of {count} jobs lie ahead" in output
    assert "Table 1." in output
    for job in plan.jobs:
        assert intact_receipt(finished / plan.folder(job), job.key), job.rule
    for folder in (finished / plan.folder(job) for job in plan.jobs if job.targets):
        for item in read_record(folder / "record.json")["items"]:
            suffixes = (".csv", ".md", ".tex") if item["kind"] == "table" else (".pdf", ".png")
            assert all((folder / f"{item['name']}{end}").stat().st_size for end in suffixes)
    assert not list(finished.root.glob("[dr]*/**/.partial-*"))


def test_the_tiny_preset_tries_every_rule_but_the_download(finished):
    rules = "".join(file.read_text() for file in (finished / "workflow/rules").glob("*.smk"))
    declared = set(re.findall(r"use rule job as (\w+)", rules))
    assert declared - {job.rule for job in finished.plan().jobs} == {"fetch"}


def test_no_job_ran_code_that_its_key_leaves_out(finished):
    output = (finished.root.parent / "output").read_text()
    assert not re.findall(r"\S+ is loaded by name", output)


def test_comments_touches_and_lost_state_leave_nothing_to_do(project):
    project.append("config.yaml", "# a remark\n")
    project.replace("src/biasbound/spaces/network/space.py", '"""', '# a remark\n\n"""Reworded. ')
    shutil.rmtree(project / ".snakemake")
    for stamp in project.root.glob("results/*/*/.done"):
        stamp.unlink()
    for file in project.root.glob("data/private/task/*/*"):
        os.utime(file, (4e9, 4e9))
    output = project.snakemake()
    assert "Nothing to be done" in output
    assert output.count("Table 1.") == 1


def test_own_data_becomes_a_row_and_its_title_stays_text(project, own_table):
    own_table["title"] = HOSTILE
    before = project.receipts()
    project.snakemake("table1")
    table = project / "results/tiny/table1/table1"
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
    code = """
import sys, yaml
from biasbound.pipeline.front_door import Plan, parse_config
assert all(job.key for job in Plan(parse_config(yaml.safe_load(open("config.yaml")))).jobs)
print(*sys.modules)
"""
    assert not {"torch", "matplotlib", "dvc"} & set(project.run(sys.executable, "-c", code).split())
