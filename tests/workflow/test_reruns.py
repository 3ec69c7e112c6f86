"""A change reruns its stage and what follows, and nothing else."""

import sys

import pytest

from biasbound.pipeline.digests import folder_digests
from biasbound.pipeline.receipts import read_receipt, write_receipt
from biasbound.support.records import read_record
from tests.workflow.project import TABLE1, wait_until

NETWORKS = {"networks", "network_bits", "model_bits", "draw"}
DROPOUT = {"dropout", "dropout_bits"}
FITS = {"kernel_bits", "descent_bits", "network_bits", "dropout_bits", "model_bits"}
FORMULAS = {"upper_bounds", "estimator_error"}
CHANGE = "\nA_NEW_CONSTANT = 1\n"


def losses(project):
    plan = project.plan()
    parts = (project / plan.folder(job) for job in plan.jobs if job.rule == "networks")
    return [n["loss"] for part in parts for n in read_record(part / "record.json")["networks"]]


@pytest.mark.parametrize(
    ("settings", "rules"),
    [
        ({}, set()),
        ({"network": {"learning_rate": 0.02}}, NETWORKS | DROPOUT),
        ({"network": {"precision": "float32"}}, NETWORKS),
        ({"network": {"censor": 0.3}}, NETWORKS - {"networks"}),
        ({"dropout": {"rate": 0.2}}, DROPOUT | {"draw"}),
        ({"tasks": {"mnist": {"target": 0.002}}}, FITS | FORMULAS | {"draw"}),
        ({"tasks": {"mnist": {"title": "Digits"}}}, {"draw"}),
        ({"execution": {"networks_per_job": 3, "memory_gb": 3, "device": "cpu"}}, set()),
        ({"mirror": "elsewhere"}, set()),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_a_changed_setting(project, settings, rules):
    project.settings = settings
    assert {job.rule for job in project.pending()} == rules


@pytest.mark.parametrize(
    ("module", "rules"),
    [
        ("spaces/network/space.py", NETWORKS),
        ("spaces/zoo/linear.py", {"zoo", "model_bits", "draw"}),
        ("laws/upper_bound.py", {"upper_bounds", "draw"}),
        ("report/style.py", {"draw"}),
        ("tasks/registry.py", set()),
    ],
)
def test_changed_code(project, module, rules):
    project.append(f"src/biasbound/{module}", CHANGE)
    assert project.pending_rules() == rules


def test_a_new_task_retrains_no_other(project):
    project.settings = {"tasks": {"pendulum": {"enabled": True}}}
    assert {job.name for job in project.pending() if not job.targets} == {"pendulum"}


def test_a_branch_round_trip_only_redraws(project):
    project.commit()
    project.git("switch", "--create", "trial")
    project.append("src/biasbound/laws/upper_bound.py", CHANGE)
    project.commit()
    before = project.receipts()
    project.snakemake(TABLE1)
    assert project.made_since(before) == {"upper_bounds", "table1"}
    commit = read_receipt(project / "results/tiny/table1")["provenance"]["commit"]
    assert project.git("rev-parse", "HEAD").startswith(commit)

    project.git("switch", "main")
    assert project.pending_rules() == {"draw"}  # the table on disk is the other branch's
    assert project.git("status", "--porcelain") == ""


def test_more_networks_in_other_parts_train_only_the_new_ones(project):
    first = losses(project)
    project.settings = {"network": {"count": 10}, "execution": {"networks_per_job": 6}}
    output = project.snakemake("--until", "networks")
    assert "Trained 0 networks and reused 6." in output
    assert "Trained 2 networks and reused 2." in output
    assert losses(project)[:8] == first
    assert len(set(losses(project))) == 10


def test_the_same_seed_gives_the_same_losses_on_more_cores(project):
    first = losses(project)
    project.settings = {"execution": {"networks_per_job": 4}}
    output = project.snakemake("--cores", "2", "--forcerun", "networks", "--until", "networks")
    assert output.count("Trained 4 networks and reused 0.") == 2
    assert losses(project) == first


def test_a_forced_rerun_recomputes_and_reaches_downstream(project):
    before = project.receipts()
    project.snakemake(TABLE1, "--forcerun", "upper_bounds")
    assert project.made_since(before) == {"upper_bounds", "table1"}


def test_an_input_made_anew_with_another_result_spoils_what_follows(project):
    folder = project / project.folder("networks")
    (folder / "record.json").write_text((folder / "record.json").read_text() + "\n")
    write_receipt(folder, {**read_receipt(folder), "files": folder_digests(folder)})
    assert {job.rule for job in project.pending()} == NETWORKS - {"networks"}


def test_the_content_of_own_data_is_in_the_key(project, own_table):
    project.settings["private"] = False
    folders = [project.plan().folder(job) for job in project.plan().jobs if job.name == "mine"]
    assert all(folder.is_relative_to("data/private") for folder in folders)

    def keys():
        return {job.key for job in project.plan().jobs if job.name == "mine"}

    first = keys()
    (project / "my data.csv").touch()
    assert keys() == first
    project.replace("my data.csv", "0.000", "0.001")
    assert keys().isdisjoint(first)


def test_an_image_moved_to_another_class_changes_the_key(project):
    for name in ("cat/1.png", "cat/2.png", "dog/3.png"):
        (project / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (project / "pets" / name).write_text(name)
    project.settings = {"tasks": {"pets": {"target": 0.1, "files": {"train": "pets"}}}}
    first = [job.key for job in project.plan().jobs if job.name == "pets"]
    (project / "pets/cat/2.png").rename(project / "pets/dog/2.png")
    assert {job.key for job in project.plan().jobs if job.name == "pets"}.isdisjoint(first)


def test_a_users_factory_is_keyed_with_what_it_imports(project):
    (project / "my_model.py").write_text("import torch\nfrom my_layers import WIDTH\n")
    code = """
from biasbound.pipeline.job import Job
job = Job("zoo", "mine", "biasbound.support.checks:run", code=("my_model:build",))
print(job.key, *job.modules)
"""

    def described(layers):
        (project / "my_layers.py").write_text(layers)
        return project.run(sys.executable, "-c", code).split()

    key, *modules = described("WIDTH = 4\n")
    assert set(modules) == {"biasbound.support.checks", "my_model", "my_layers"}
    assert described("WIDTH = 4  # enough\n")[0] == key
    assert described("WIDTH = 5\n")[0] != key


def test_a_queued_job_stops_if_its_code_has_changed(project):
    folder = project.folder("upper_bounds")
    (project / folder / "record.json").unlink()
    project.append("src/biasbound/laws/upper_bound.py", "# a remark\n")
    project.job(folder)
    (project / folder / "record.json").unlink()
    project.append("src/biasbound/laws/upper_bound.py", CHANGE)
    output = project.job(folder, fails=True)
    assert "biasbound.laws.upper_bound changed after this job was planned" in output
    assert not (project / folder / "record.json").exists()


def test_a_running_job_stops_before_it_imports_changed_code(project):
    folder = project.folder("networks")
    (project / folder / "network-000005.json").unlink()
    command = sys.executable, "-m", "scripts.run_job", str(folder), "1", "999"
    with project.running(*command, environment={"PAUSE_AT": "network-000000.json"}) as job:
        wait_until((project / "paused").exists, job)
        project.append("src/biasbound/spaces/network/space.py", CHANGE)
        (project / "paused").unlink()
        assert "spaces.network.space changed after this job was planned" in job.communicate()[0]
    assert job.returncode == 2


def test_code_loaded_by_name_is_pointed_out(project):
    code = """
import importlib
from biasbound.pipeline.code_guard import only_planned_code
from biasbound.pipeline.fingerprint import reached_modules
with only_planned_code(reached_modules("biasbound.pipeline.layout:DATA")):
    importlib.import_module("biasbound.tasks")
"""
    assert "biasbound.tasks is loaded by name" in project.run(sys.executable, "-c", code)
