"""What a Snakemake user tries on any workflow."""

import os
import re
import shutil

import pandas as pd
import pytest

from tests.workflow import commands
from tests.workflow.commands import TINY
from tests.workflow.project import OWN_FILES, TABLE1

JOINED = OWN_FILES[0]
STORAGE_PLUGIN = """
from snakemake_interface_storage_plugins.storage_object import StorageObjectRead, StorageObjectWrite
from snakemake_interface_storage_plugins.storage_provider import *

class StorageProvider(StorageProviderBase):
    example_queries = classmethod(lambda cls: [])
    is_valid_query = classmethod(lambda cls, query: StorageQueryValidationResult(query, True))
    default_max_requests_per_second = rate_limiter_key = use_rate_limiter = None

class StorageObject(StorageObjectRead, StorageObjectWrite):
    pass
"""
WITH_WILDCARDS = """
rule copied:
    input: "results/tiny/{report}/{report}.csv"
    output: "copies/{report}.csv"
    shell: "cp {input} {output}"
"""
AS_MODULE = """
module theirs:
    snakefile: {snakefile!r}
    config: {{**config["theirs"], "seed": 0}}

use rule * from theirs as their_*

use rule networks from theirs as their_networks with:
    retries: 1

rule mine:
    input: "results/tiny/data/losses.csv"
    output: "copy.csv"
    shell: "cp {{input}} {{output}}"
"""


def test_own_rules_are_made_by_path_from_nothing_with_no_more_than_they_need(finished):
    ran = set(re.findall(r"^\[\d+/\d+\] (\w+)", finished.outputs[0], re.MULTILINE))
    assert {"task", "networks", "tidy_losses", "draw_table1", "joined", "bits_by_count"} <= ran
    assert not {"candidates", "draw_table2"} & ran
    assert "MNIST sample" in (finished / JOINED).read_text()


def test_the_worked_example_ends_at_the_bits_of_table_1(finished):
    table = pd.read_csv(finished / "results/tiny/mine/bits_by_count.csv")
    (fitted,) = pd.read_csv(finished / TABLE1).dropna(subset="Test points")["Network, extrapolated"]
    assert list(table["count"]) == [6, 7, 8]
    assert table.bits.iloc[-1] == pytest.approx(float(fitted), rel=1e-4)
    assert (finished / OWN_FILES[1]).read_bytes().startswith(b"\x89PNG")


def test_an_own_rule_follows_a_setting_and_is_otherwise_left_alone(project):
    first = (project / JOINED).read_text()
    project.settings = {"bounds": {"delta": 0.1}, "execution": {"networks_per_job": 2}}
    assert project.pending(*OWN_FILES) == set()
    project.settings = {"custom": {"heading": "New"}}
    assert project.pending(*OWN_FILES) == {"joined"}

    project.settings = {"network": {"width": 12}}
    project.snakemake(JOINED)
    losses = (project / "results/tiny/data/losses.csv").read_text()
    assert losses not in first
    assert losses in (project / JOINED).read_text()
    assert "Nothing to be done" in project.snakemake(JOINED)
    project.settings = {}
    assert project.pending(JOINED) == {"tidy_losses", "draw_table1", "joined"}


def test_a_report_spares_a_users_file_beside_its_own(project):
    project.snakemake(TABLE1, "--force")
    assert (project / JOINED).exists()


def test_every_rule_has_a_docstring_of_its_own(project):
    listed = project.snakemake("--list-rules")
    described = dict(re.findall(r"^(\w+) \((.+)\)$", listed, re.MULTILINE))
    assert {"all", "beyond", *(job.rule for job in project.plan().jobs)} <= set(described)
    assert len(set(described.values())) == len(described)


def test_the_graph_of_rules_is_whole_when_nothing_is_left_to_do(project):
    graph = project.snakemake("--rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    plan = project.plan()
    planned = {(up.rule, job.rule) for job in project.jobs() for up in plan.inputs(job).values()}
    assert {edge for edge in edges if edge[1] != "all"} == planned
    assert {("task", "networks"), ("networks", "network_bits")} < planned


def test_a_rule_whose_inputs_have_wildcards_gets_no_stale_table(project):
    project.append("Snakefile", WITH_WILDCARDS)
    assert project.pending("copies/table1.csv") == {"copied"}
    project.settings = {"tasks": {"mnist": {"title": "Digits"}}}
    project.snakemake("copies/table1.csv")
    assert "Digits" in (project / "copies/table1.csv").read_text()


def test_a_storage_provider_is_refused(project, tmp_path):
    (plugin := tmp_path / "plugins/snakemake_storage_plugin_mine").mkdir(parents=True)
    (plugin / "__init__.py").write_text(STORAGE_PLUGIN)
    options = ("--default-storage-provider", "mine", "--default-storage-prefix", "elsewhere")
    path = {"PYTHONPATH": f"{project / 'src'}{os.pathsep}{plugin.parent}"}
    output = project.run(*project.command(*options), fails=True, environment=path)
    assert "storage providers are not supported" in output


def test_commands_that_only_read_change_nothing(project):
    before = project.contents()
    for option in ("--list-rules", "--rulegraph", "--summary", "--dry-run"):
        project.snakemake(option, "--config", "seed=1")
    project.snakemake("--delete-all-output", "--dry-run")
    assert project.contents() == before


def test_the_summary_lists_each_file_with_its_state(project):
    project.settings = {"network": {"censor": 0.3}}
    rows = (line.split("\t") for line in project.snakemake("--summary").splitlines())
    plans = {row[0]: row[-1] for row in rows}
    assert plans["results/tiny/bounds/bound_curves.csv"] == "no update"
    assert plans["results/tiny/table1/table1.md"] == "update pending"


def test_deleting_all_output_takes_the_results_and_costs_no_training(project):
    project.snakemake("--delete-all-output")
    left = {file.name for file in project.root.glob("results/tiny/*/[!.]*")}
    assert left == {"record.json", "joined.txt", "bits_by_count.csv", "bits_by_count.png"}
    assert project.pending() == {job.rule for job in project.jobs() if job.kind == "report"}


def test_a_dry_run_names_the_setting_and_counts_the_targets_jobs_alone(project):
    project.settings = {"network": {"width": 12}}
    output = project.snakemake("results/tiny/network_figures/network_histograms.png", "--dry-run")
    assert "  networks: space.width was 16 and is 12\n" in output
    assert "  network_bits: after networks\n" in output
    assert " 3 of 4 jobs lie ahead" in output
    assert " 1 of 2 jobs lie ahead" in project.snakemake("--dry-run", "--until", "networks")


@pytest.mark.parametrize("way", ["-s", "--directory"])
def test_it_runs_for_another_folder(project, own_table, tmp_path, way):
    (elsewhere := tmp_path / "else where").mkdir()
    project.settings["tasks"]["mnist"] = {"enabled": False}
    options = project.command("--until", "task")[3:-2]
    options += (project / TINY, project / "../settings.yaml")
    start, place = (elsewhere, project / "Snakefile") if way == "-s" else (project.root, elsewhere)
    before = project.contents()
    commands.snakemake(start, way, place, *options, **project.environment)
    assert len(list(elsewhere.glob("data/private/task/mine-*/task.npz"))) == 1
    assert project.contents() == before


def test_it_works_as_a_module_with_renamed_rules(project, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    shutil.move(project / "data", mine / "data")
    (mine / "Snakefile").write_text(AS_MODULE.format(snakefile=str(project / "Snakefile")))
    tiny = (project / TINY).read_text().replace("\n", "\n  ")
    (mine / "config.yaml").write_text(f"unrelated: 1\ntheirs:\n  {tiny}")
    options = ("copy.csv", "--cores", "1", "--configfile", "config.yaml")
    output = commands.snakemake(mine, *options, **project.environment)
    assert set(re.findall(r"^localrule (\w+)", output, re.M)) == {"their_tidy_losses", "mine"}
    assert re.search(r" 1 of \d+ jobs lie ahead", output)
    assert (mine / "copy.csv").read_text() == (project / "results/tiny/data/losses.csv").read_text()
