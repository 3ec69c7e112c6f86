"""The target superseded."""

import shutil

import pytest

REMOVE = ("--config", "remove=true")
OLD_KEY = "0123456789abcdef"


def test_superseded_lists_first_and_removes_on_request(project):
    law = project / project.folder("kernel_law")
    old = shutil.copytree(law, law.with_name(f"mnist-{OLD_KEY}"))
    abandoned = shutil.copytree(law, law.with_name(f".partial-pendulum-{OLD_KEY}"))
    spared = [project / "data/datasets/mnist" / f"mnist-{OLD_KEY}", law.with_name("my notes")]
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
    project.settings = {"bounds": {"enabled": False}}
    project.snakemake()
    (own := project / "results/tiny/bounds/mine.png").touch()
    project.snakemake("superseded", *REMOVE)
    assert list(own.parent.iterdir()) == [own]
    removed = {folder.parts[2] for folder in before.keys() - project.receipts().keys()}
    assert removed == {"bounds", "candidates", "bound_curves"}
