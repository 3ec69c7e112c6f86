"""A refactor keeps every clone's artifacts, and the last release's are kept as claimed."""

import shutil
import subprocess
import sys

import pytest
import yaml

from biasbound.pipeline.receipts import read_receipt
from biasbound.pipeline.reference import replot
from tests.workflow import commands
from tests.workflow.commands import ROOT, TINY
from tests.workflow.project import Project

RELEASE = "c8d251b"
REFACTOR = "\ndef _not_called():\n    return 1\n"
KEPT = "src/biasbound/pipeline/kept_keys.yaml"
# Their records now also say how the bits were found.
FITS = {"descent_bits", "network_bits", "dropout_bits", "model_bits"}


def keep_keys(project, *options):
    return project.snakemake("keep_keys", "--config", "reason=Tidying", *options)


def test_entries_that_are_written_without_any_artifact_keep_a_clones(project, tmp_path):
    project.commit()
    project.git("clone", ".", str(tmp_path / "developer"))
    developer = Project(tmp_path / "developer")
    (developer / "src/biasbound/tasks/loaders").rename(developer / "src/biasbound/tasks/readers")
    for file in developer.root.glob("src/biasbound/**/*.py"):
        file.write_text(file.read_text().replace("tasks.loaders", "tasks.readers"))
    developer.append("src/biasbound/support/checks.py", REFACTOR)
    output = keep_keys(developer, "moved=biasbound.tasks.loaders=biasbound.tasks.readers")
    assert "biasbound.tasks.readers.cifar10:load keeps its keys" in output
    assert "bounds.train_data_free:run keeps its keys" in output  # which no job of this run has
    developer.commit()
    developer.append("src/biasbound/tasks/task.py", REFACTOR)
    keep_keys(developer)
    developer.commit()

    project.git("pull", str(developer.root), "main")
    assert project.pending_stages() == set()
    project.append("src/biasbound/spaces/zoo/linear.py", REFACTOR)
    assert project.pending_stages() == {"zoo", "model_bits"}

    kept = yaml.safe_load((project / KEPT).read_text())
    last = kept["refactors"][-1]
    last["entries"] = [each for each in last["entries"] if "dropout:" not in each["code"]]
    (project / KEPT).write_text(yaml.safe_dump(kept))
    assert project.pending_stages() == {"zoo", "model_bits", "dropout", "dropout_bits"}


def test_it_needs_a_reason_and_a_commit(project):
    assert "say why no result changes" in project.snakemake("keep_keys", fails=True)
    output = project.snakemake("keep_keys", "--config", "reason=Tidying", fails=True)
    assert "Without git, the target adopt" in output


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder in which the last release has run the tiny preset."""
    root = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    commands.snakemake(root, "--cores", "1", "--configfile", TINY, PYTHONPATH=root / "src")
    return Project(root)


def test_the_last_releases_artifacts_are_reused(released, project):
    for folder in ("data", "results/tiny", ".snakemake"):
        shutil.rmtree(project / folder)
        shutil.copytree(released / folder, project / folder)
    known = {folder.parts[2] for folder in released.receipts()}
    assert project.pending_stages() & known == FITS, "a refactor needs `snakemake keep_keys`"


def test_the_entries_are_true_since_fresh_work_gives_the_same_files(released, finished):
    shared = released.receipts().keys() & finished.receipts().keys()
    kept = [folder for folder in shared if folder.parts[0] == "data"]
    assert {"networks", "kernel_law", "certify", "zoo"} <= {folder.parts[2] for folder in kept}
    for folder in kept:
        assert read_receipt(finished / folder).files == read_receipt(released / folder).files, (
            folder
        )


def test_every_number_of_the_last_releases_tables_is_the_same(released, finished):
    import pandas as pd

    tables = [name for name in released.tables() if name.stem != "comparison"]
    assert len(tables) > 10
    for name in tables:
        old, new = (pd.read_csv(each / name, dtype=str) for each in (released, finished))
        old = old.drop(columns="Recipe", errors="ignore")  # it now says in words which layer moves
        new = new[(new != "DenseNet (unaugmented)").all(axis=1)].reset_index(drop=True)  # a new row
        pd.testing.assert_frame_equal(new[old.columns][: len(old)], old, obj=str(name))


def test_the_last_releases_reference_is_redrawn(released, tmp_path, monkeypatch):
    monkeypatch.setattr("biasbound.report.sheet.save_figure", lambda figure, path: None)
    differing = replot(released / "results/reference", tmp_path / "replot")
    # The tables of bounds are worded anew. The test above compares their numbers.
    others = {path.with_suffix("").as_posix() for path in differing if path.parts[0] != "bounds"}
    warned = {"table1/kernel_details", "table1/network_details"}  # their notes gained warnings
    assert others == {"provenance/records", *warned}
    assert not [path for path in differing if path.parts[0] == "table1" and path.suffix == ".csv"]


def test_the_last_releases_snakefile_says_how_to_upgrade(released):
    output = commands.run(
        sys.executable, "-m", "snakemake", "-n", folder=released.root, succeeds=False
    )
    assert "Write a new folder with `biasbound init DIR`" in output
    assert "Traceback" not in output
