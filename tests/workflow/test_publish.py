"""Publishing a run as the reference, redrawing it, and working from its records."""

import re
import shutil

import pandas as pd
import pytest
import yaml

from biasbound.laws.kernel_law import KernelLaw
from biasbound.support.records import read_record
from tests.workflow import commands
from tests.workflow.commands import ROOT, TINY
from tests.workflow.project import TABLE1

_TINY = yaml.safe_load((ROOT / TINY).read_text())
ONLY_BITS = {
    **{
        study: {"enabled": False}
        for study in ("architectures", "drawn", "bounds", "rare", "estimator_error")
        if study in _TINY
    },
    "tasks": {"mnist": {"models": [], "dropout": False}},
}
REFERENCE = ("-s", ROOT / "Snakefile", "--configfile", ROOT / "workflow/presets/svhn-sample.yaml")


def receipts(project, rule):
    stored = read_record(project / "results/reference/records/provenance/record.json")
    return [each for each in stored["artifacts"] if each["rule"] == rule]


def test_a_private_run_is_not_published(project):
    assert "is private" in project.snakemake("publish", fails=True)
    assert not (project / "results/reference").exists()
    project.settings = {"from_reference": True}
    assert "from_reference needs results/reference/" in project.snakemake(fails=True)


def test_a_published_run_is_compared_with_redrawn_and_corrected_without_its_data(project):
    # The same artifacts, where a run that is not private keeps them.
    (project / "data/private").rename(project / "data/artifacts")
    project.settings = {"private": False, **ONLY_BITS}
    project.snakemake("publish")
    table1 = (project / TABLE1).read_bytes()
    assert (project / "results/reference/table1/table1.csv").read_bytes() == table1
    _, *rows = (project / "results/tiny/comparison/comparison.csv").read_text().splitlines()
    assert rows == []
    assert project.snakemake().count("Verdict: pass.") == 1
    assert set(pd.read_csv(project / "results/tiny/comparison/comparison.csv").Result) >= {"pass"}
    assert "Verdict: pass." in (project / "results/tiny/summary/index.html").read_text()
    assert "Table 1." in (project / "results/reference/summary/README.md").read_text()
    project.settings["kernel"] = {"bandwidth": 5}
    assert "FAIL: table1: mnist, exact kernel bits" in project.snakemake(TABLE1)
    del project.settings["kernel"]

    shutil.rmtree(project / "data")
    (project / "results/reference/table2/table2.md").write_text("edited by hand")
    assert "Tables that differ: table2/table2.md\n" in project.snakemake("replot")
    assert (project / "results/replot/table1/table1.csv").read_bytes() == table1
    assert not (project / "data").exists()

    old = {rule: receipts(project, rule) for rule in ("networks", "kernel_law", "upper_bounds")}
    project.replace("src/biasbound/studies/table1/upper_bounds.py", "job.settings", "{}")
    project.append("src/biasbound/studies/table1/networks.py", "\nA_NEW_CONSTANT = 1\n")
    project.settings["from_reference"] = True
    assert project.pending_stages() == {"upper_bounds"}
    project.settings["network"] = {"count": 9}
    assert project.pending_stages() == {
        "upper_bounds",
        "task",
        "networks",
        "network_bits",
        "network_ranges",
        "published_bits",
    }
    del project.settings["network"]
    project.snakemake("publish")
    assert "The code behind networks has changed since" in (project / TABLE1).read_text()
    corrected = pd.read_csv(project / "results/reference/table1/table1_details.csv")
    assert corrected["Upper bound, computed"].isna().all()
    assert receipts(project, "upper_bounds") != old.pop("upper_bounds")
    assert {rule: receipts(project, rule) for rule in old} == old
    assert [] not in old.values()


def test_table_1_at_another_target_comes_from_the_committed_records(tmp_path):
    others = ", ".join(
        f"{task}: {{enabled: false}}" for task in ("pendulum", "cifar10", "omniglot", "svhn")
    )
    changes = (f"tasks={{mnist: {{target: 0.003}}, {others}}}", "descent={enabled: false}")
    request = ("results/paper/table1/table1.csv", "--cores", "1", *REFERENCE, "--config", *changes)
    commands.snakemake(tmp_path, *request, "from_reference=true")
    row = pd.read_csv(tmp_path / request[0]).set_index("Task").loc["MNIST"]
    laws = map(read_record, ROOT.glob("results/reference/records/kernel_law/mnist-*/record.json"))
    law = max(map(KernelLaw.from_record, laws), key=lambda law: law.n_test)
    assert float(row["Kernel, exact"]) == pytest.approx(law.bits(0.003), rel=1e-9)
    assert row["Run"].startswith("Made from the records of the reference run.")
    assert not (tmp_path / "data/datasets").exists()

    # None of it passes for the user's own reproduction.
    output = commands.snakemake(tmp_path, *request[:1], "--dry-run", *request[1:])
    assert all(f"rule {rule}:" in output for rule in ("fetch", "networks", "kernel_law"))


def test_the_whole_reference_needs_no_costly_job(tmp_path):
    request = ("all", "beyond", "-n", *REFERENCE, "--config", "from_reference=true")
    output = commands.snakemake(tmp_path, *request)
    assert "rule draw_bounds:" in output
    assert "rule networks:" not in output
    assert "rule fetch:" not in output
    forced = ("-n", "--forcerun", "networks", *REFERENCE, "--config", "from_reference=true")
    assert "cannot be forced" in commands.snakemake(tmp_path, *forced, succeeds=False)


def test_the_records_can_stand_in_for_our_own_studies_alone(tmp_path):
    request = ("all", "beyond", "-n", *REFERENCE, "--config", "from_reference=beyond")
    planned = set(re.findall(r"^rule (\w+):", commands.snakemake(tmp_path, *request), re.MULTILINE))
    assert {"networks", "kernel_law", "candidates", "model_bits"} <= planned
    assert not {"zoo", "picked_model", "rare_brute_force", "architecture_bits"} & planned
