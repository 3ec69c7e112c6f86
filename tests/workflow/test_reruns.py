"""A change reruns its stage and what follows, and nothing else."""

import inspect
import os
import py_compile
import shutil
import wave
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from biasbound.pipeline.digests import folder_digests
from biasbound.pipeline.receipts import read_receipt, write_receipt
from biasbound.support.records import read_record
from tests.workflow.project import TABLE1, wait_until

NETWORKS = {"networks", "network_bits", "network_ranges", "published_bits"}
FITS = {"kernel_bits", "descent_bits", "network_bits", "published_bits", "space_bits"}
CHANGE = "\nA_NEW_CONSTANT = 1\n"
SPACE = """
import importlib, json, sys
from pathlib import Path

TOP = 3

class Even:
    def losses(self, task, count, seed):
        sys.path.append(str(Path(__file__).parent / "more code"))
        import beside
        from my_layers import EXTRA
        by_name = importlib.import_module("by" + "_name")
        stored = json.loads(Path("top" + str(".json")).read_text())
        top = TOP + EXTRA + beside.EXTRA + by_name.EXTRA + stored
        return [top * (i + 1) / count for i in range(count)]
"""
FROM_WEIGHTS = """
from safetensors.numpy import load_file

class Even:
    def __init__(self, name="w"):
        self.name = name

    def losses(self, task, count, seed):
        with open("trace.log", "a") as log:
            log.write("drawn")
        return [load_file(%s)["top"][0] * (i + 1) / count for i in range(count)]
"""


def with_own_space(project, code, **entry):
    (project / "my_space.py").write_text(code)
    project.settings = {"spaces": [{"name": "even", "space": "my_space:Even", "count": 8, **entry}]}


def top_loss(project):
    project.snakemake("--until", "space")
    return max(read_record(project / project.folder("space") / "record.json")["law"]["losses"])


def losses(project):
    parts = (project / job.folder for job in project.plan().jobs if job.rule == "networks")
    return [n["loss"] for part in parts for n in read_record(part / "record.json")["networks"]]


@pytest.mark.parametrize(
    ("settings", "rules"),
    [
        ({"network": {"learning_rate": 0.02}}, NETWORKS),
        ({"network": {"precision": "float32"}}, NETWORKS),
        ({"network": {"censor": 0.3}}, {"network_bits", "published_bits"}),
        ({"kernel": {"curve_shares": [0.4]}}, {"kernel_curve", "kernel_bits"}),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_a_changed_setting(project, settings, rules):
    project.settings = settings
    assert project.pending_stages() == rules


def test_a_target_trains_nothing_and_solves_no_kernel(project):
    project.settings = {"tasks": {"mnist": {"target": 0.002}}}
    pending = project.pending_stages()
    assert FITS | {"upper_bounds"} <= pending
    assert pending.isdisjoint(job.rule for job in project.jobs() if job.reads_files)


def test_a_title_only_redraws(project):
    project.settings = {"tasks": {"mnist": {"title": "Digits"}}}
    pending = project.pending()
    assert "draw_table1" in pending
    assert all(rule.startswith("draw_") for rule in pending)


def test_how_work_is_spread_reruns_nothing(project):
    execution = {"networks_per_job": 3, "memory_gb": 3, "device": "cpu"}
    project.settings = {"execution": execution, "mirror": "elsewhere"}
    assert project.pending() == set()


@pytest.mark.parametrize(
    ("module", "rules"),
    [
        ("studies/table1/networks.py", NETWORKS),
        ("certificates/oracles/sparse.py", {"candidates", "bound_curves"}),
        ("laws/upper_bound.py", {"upper_bounds"}),
        ("report/style.py", set()),
    ],
)
def test_changed_code_reruns_its_stages_and_is_named(project, module, rules):
    project.append(f"src/biasbound/{module}", CHANGE)
    assert project.pending_stages() == rules
    name = module.removesuffix(".py").replace("/", ".")
    assert f": a change in biasbound.{name}\n" in project.snakemake("--dry-run")


def test_mere_wording_reruns_nothing(project):
    project.replace("src/biasbound/support/checks.py", "must be a whole number", "must be whole")
    project.append("src/biasbound/spaces/network/sparse.c", "\n/* A remark. */\n")
    project.append("src/biasbound/tasks/registry.py", CHANGE)
    assert project.pending() == set()


def test_training_depends_on_no_reader_of_tables_and_no_progress_bar(project):
    project.append("src/biasbound/support/progress.py", CHANGE)
    for module in project.root.glob("src/biasbound/tasks/files/*.py"):
        project.append(module, CHANGE)
    assert project.pending() == set()
    reached = {module for job in project.plan().jobs for module in job.modules}
    assert not [name for name in reached if "tasks.files" in name or name.endswith(".progress")]


def test_a_change_in_how_records_are_stored_reruns_everything(project):
    halving = "    if isinstance(value, float):\n        value /= 2\n"
    start = "def _plain(value: Any) -> Any:\n"
    project.replace("src/biasbound/support/records.py", start, start + halving)
    assert project.pending() == {job.rule for job in project.jobs()}


def test_a_new_task_retrains_no_other(project):
    project.settings = {"tasks": {"pendulum": {"enabled": True}}}
    output = project.snakemake("--dry-run")
    assert "name=pendulum" in output
    assert "name=mnist" not in output


def test_a_branch_round_trip_only_redraws(project):
    project.commit()
    project.git("switch", "--create", "trial")
    project.append("src/biasbound/laws/upper_bound.py", CHANGE)
    project.commit()
    before = project.receipts()
    project.snakemake(TABLE1)
    assert project.made_since(before) == {"upper_bounds", "table1"}
    commit = read_receipt(project / "results/tiny/table1").provenance.commit
    assert project.git("rev-parse", "HEAD").startswith(commit)

    project.git("switch", "main")
    # The table on the disk is the other branch's.
    assert project.pending() == {"draw_table1", "draw_comparison", "draw_summary"}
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
    reports = {job.rule for job in project.jobs() if job.kind == "report"}
    assert project.pending("--forcerun", "draw") == reports
    assert project.pending("--forceall") == {job.rule for job in project.jobs()}


def test_an_input_made_anew_with_another_result_spoils_what_follows(project):
    folder = project / project.folder("networks")
    (folder / "record.json").write_text((folder / "record.json").read_text() + "\n")
    write_receipt(folder, replace(read_receipt(folder), files=folder_digests(folder)))
    assert project.pending_stages() == NETWORKS - {"networks"}


def test_deleting_artifacts_leaves_their_results_fresh(project):
    shutil.rmtree(project / "data")
    assert project.pending() == set()


def test_a_deleted_input_stays_away_while_the_target_does_not_need_it(project):
    shutil.rmtree(project / "data/private/networks")
    (project / "results/tiny/data/losses.csv").unlink()
    assert project.pending(TABLE1) == project.pending("table1") == set()


def test_what_follows_a_deleted_input_is_made_again_when_that_comes_back_different(project):
    """Without a compiler the networks are trained by other code, which rounds differently."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler, so that the first networks had its kernel")
    first, table = losses(project), (project / TABLE1).read_text()
    shutil.rmtree(project / "data/private/networks")
    (project / "results/tiny/data/losses.csv").unlink()
    project.environment |= {"CC": "false", "XDG_CACHE_HOME": str(project.root.parent / "cache")}
    project.snakemake(TABLE1, "results/tiny/data/losses.csv")
    assert losses(project) != first
    fitted = read_record(project / project.folder("network_bits") / "record.json")
    assert fitted["losses"] == losses(project)
    assert (project / TABLE1).read_text() != table
    assert project.pending(TABLE1) == set()


def keys_of(project, name):
    """Of the jobs that a dry run lists for this task, with their areas."""
    lines = project.snakemake("--dry-run").splitlines()
    return {line for line in lines if "wildcards:" in line and f"name={name}," in line}


def test_the_content_of_own_data_is_in_the_key(project, own_table):
    project.settings["private"] = False
    first = keys_of(project, "mine")
    assert {"area=private" in line for line in first} == {True}
    (project / "my data.csv").touch()
    assert keys_of(project, "mine") == first
    project.replace("my data.csv", "0.000", "0.001")
    assert keys_of(project, "mine").isdisjoint(first)


def test_every_image_and_its_class_are_in_the_key(project):
    for name in ("pets/cat/1.png", "pets/cat/2.png", "pets/dog/3.png", "elsewhere/4.png"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(name)
    (project / "pets/dog/linked").symlink_to("../../elsewhere")
    project.settings = {"tasks": {"pets": {"target": 0.1, "files": {"train": "pets"}}}}
    first = keys_of(project, "pets")
    (project / "pets/cat/2.png").rename(project / "pets/dog/2.png")
    second = keys_of(project, "pets")
    (project / "elsewhere/4.png").write_text("another image")
    assert len(first | second | keys_of(project, "pets")) == 3 * len(first) > 0


def test_a_users_code_follows_all_that_it_loads(project):
    (project / "more code").mkdir()
    helpers = dict.fromkeys(("my_layers.py", "by_name.py", "more code/beside.py"), "EXTRA = 0\n")
    for name, text in {**helpers, "top.json": "0"}.items():
        (project / name).write_text(text)
    with_own_space(project, SPACE)
    assert top_loss(project) == 3
    project.append("by_name.py", "# a remark\n")
    assert "space" not in project.pending()
    for name in (*helpers, "top.json"):
        project.replace(name, "0", "1")
        output = project.snakemake("--dry-run")
        assert f"space: a change in {name.removesuffix('.py')}" in output
        project.replace(name, "1", "0")

    # Python takes its cached bytecode for good if the source has the same size and time.
    for name, old, new in (("my_space.py", "= 3", "= 4"), ("by_name.py", "= 0", "= 2")):
        py_compile.compile(project / name)
        before = (project / name).stat()
        project.replace(name, old, new)
        os.utime(project / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert top_loss(project) == 6


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ('"w.safetensors"', {}),
        ("self.name", {"settings": {"name": "w.safetensors"}}),
        ('f"{self.name}.safetensors"', {"files": ["w.safetensors"]}),
    ],
    ids=["in the code", "in the settings", "declared"],
)
def test_weights_that_python_itself_never_opens(project, path, entry):
    with_own_space(project, FROM_WEIGHTS % path, **entry)
    (project / "trace.log").touch()
    for top in (2.0, 5.0):
        save_file({"top": np.array([top])}, project / "w.safetensors")
        assert top_loss(project) == top
    assert "space" not in project.pending()  # although it names a file that it writes


def test_the_standard_library_is_not_the_users_code_wherever_it_lies(project, tmp_path):
    (elsewhere := tmp_path / "Cellar").mkdir()
    module = shutil.copy(inspect.getfile(wave), elsewhere)
    project.environment["PYTHONPATH"] += f"{os.pathsep}{elsewhere}"
    code = "import wave\nassert 'Cellar' in wave.__file__\nclass Even:\n"
    with_own_space(project, f"{code}    def losses(self, *_): return range(1, 9)\n")
    assert top_loss(project) == 8
    project.append(module, CHANGE)
    assert "space" not in project.pending()


def test_a_users_space_gets_its_column_and_its_losses(project):
    (project / "my_spaces.py").write_text(
        "class Even:\n"
        "    def __init__(self, top): self.top = top\n"
        "    def losses(self, task, count, seed):\n"
        "        return [self.top * (i + 1) / count for i in range(count)]\n"
    )
    project.settings = {"spaces": [{"name": "even", "space": "my_spaces:Even", "count": 10}]}
    project.settings["spaces"][0]["settings"] = {"top": 0.002}
    project.snakemake(TABLE1, "results/tiny/data/losses.csv")
    table = pd.read_csv(project / TABLE1).set_index("Task")
    assert table["even: counted bits"]["MNIST sample"] == 1
    listed = pd.read_csv(project / "results/tiny/data/losses.csv").query("space == 'even'")
    assert listed.loss.mean() == pytest.approx(0.0011)


def test_a_queued_job_stops_if_its_code_has_changed(project):
    record, command = project / project.folder("upper_bounds") / "record.json", project.job_command
    record.unlink()
    project.append("src/biasbound/laws/upper_bound.py", "# a remark\n")
    project.run(*command("upper_bounds"))
    record.unlink()
    project.append("src/biasbound/laws/upper_bound.py", CHANGE)
    output = project.run(*command("upper_bounds"), fails=True)
    assert "biasbound.laws.upper_bound changed after this job was planned" in output
    assert not record.exists()


def test_a_running_job_stops_before_it_imports_changed_code(project):
    (project / project.folder("networks") / "network-000005.json").unlink()
    pause = {"PAUSE_AT": "network-000000.json"}
    with project.running(*project.job_command("networks"), environment=pause) as job:
        wait_until((project / "paused").exists, job)
        project.append("src/biasbound/spaces/network/space.py", CHANGE)
        (project / "paused").unlink()
        assert "spaces.network.space changed after this job was planned" in job.communicate()[0]
    assert job.returncode == 2
