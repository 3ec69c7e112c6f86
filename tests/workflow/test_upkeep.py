"""The targets adopt and superseded."""

import shutil

import pytest

from biasbound.pipeline.receipts import read_receipt

REFACTOR = "\ndef _not_called():\n    return 1\n"
REMOVE = ("--config", "remove=true")
OLD_KEY = "0123456789abcdef"


def test_adopt_takes_over_everything_after_a_refactor(project):
    old = project.folder("networks")
    made = read_receipt(project / old)
    project.append("src/biasbound/tasks/task.py", REFACTOR)
    assert {"task", "networks", "kernel_law"} < project.pending()

    output = project.snakemake("adopt")
    assert f"Adopted {old.parent} as " in output
    assert project.pending_stages() == set()
    (new,) = set((project / old.parents[1]).glob("*/0-8")) - {project / old}
    receipt = read_receipt(new)
    assert receipt.provenance == made.provenance
    (adoption,) = receipt.adopted
    assert (adoption["from"], adoption["key"]) == (str(old), made.key)
    assert adoption["changed"] == ["biasbound.tasks.task"]
    assert read_receipt(project / old) == made


def test_adopt_can_keep_to_named_rules(project):
    """The task is made anew, and the networks stay because it comes out the same."""
    project.append("src/biasbound/tasks/task.py", REFACTOR)
    assert "Artifacts adopted: 2." in project.snakemake("adopt", "--config", "rules=networks,zoo")
    before = project.receipts()
    project.snakemake("--until", "networks")
    assert project.made_since(before) == {"task"}


def test_adopt_takes_nothing_that_is_damaged_or_had_other_settings(project):
    (project / project.folder("zoo") / "record.json").write_text("{}")
    project.settings = {"private": False, "network": {"epochs": 4}}
    project.snakemake("adopt")
    left = {"networks", "network_bits", "dropout", "dropout_bits", "zoo", "model_bits"}
    assert project.pending_stages() == left
    output = project.snakemake("adopt", "--config", "rules=network", fails=True)
    assert "rules: this run has no artifacts of 'network'" in output


def test_adopt_never_pools_old_networks_with_new_ones(project):
    home = project / project.folder("networks").parent
    old = shutil.copytree(home, home.with_name(f"mnist-{OLD_KEY}"))
    (old / "0-8").rename(old / "8-16")
    project.settings = {"network": {"count": 16}, "execution": {"networks_per_job": 8}}
    assert "The current code made part of" in project.snakemake("adopt")
    assert not (home / "8-16").exists()


def test_superseded_lists_first_and_removes_on_request(project):
    zoo = project / project.folder("zoo")
    old = shutil.copytree(zoo, zoo.with_name(f"mnist-linear-{OLD_KEY}"))
    abandoned = shutil.copytree(zoo, zoo.with_name(f".partial-mnist-lenet-{OLD_KEY}"))
    spared = [project / "data/datasets/mnist" / f"mnist-{OLD_KEY}", zoo.with_name("my notes")]
    for folder in spared:
        folder.mkdir(parents=True)
    output = project.snakemake("superseded")
    assert "Superseded: 2 artifacts" in output
    assert str(old.relative_to(project.root)) in output
    assert old.exists()

    project.snakemake("superseded", *REMOVE)
    assert not old.exists()
    assert not abandoned.exists()
    assert all(folder.exists() for folder in spared)
    assert not project.pending()


@pytest.mark.parametrize("run", ["another", "tiny"])
def test_superseded_spares_what_any_runs_results_were_made_from(project, run):
    before = project.receipts()
    project.settings = {"run": run, "seed": 1}
    assert "that the last run in results/tiny/ uses" in project.snakemake("superseded", *REMOVE)
    assert project.receipts() == before


def test_a_topic_that_was_switched_off_is_superseded_after_the_next_run(project):
    before = project.receipts()
    project.settings = {"rare": {"enabled": False}}
    project.snakemake()
    (own := project / "results/tiny/rare/mine.png").touch()
    project.snakemake("superseded", *REMOVE)
    assert list(own.parent.iterdir()) == [own]
    removed = {folder.parts[2] for folder in before.keys() - project.receipts().keys()}
    assert removed == {"rare", "rare_brute_force", "rare_splitting", "rare_comparison"}
