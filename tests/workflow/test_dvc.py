"""Sharing a run through DVC, with a folder as the remote."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from biasbound.pipeline.upkeep.snapshot import snapshot
from biasbound.support.errors import ArtifactError
from tests.workflow.commands import ROOT
from tests.workflow.project import Project

UNREACHABLE = "outs:\n- {md5: 0123456789abcdef0123456789abcdef.dir, hash: md5, path: %s}\n"


@pytest.fixture
def public(project):
    """The finished run, as if it had not been private."""
    (project / "data/private").rename(project / "data/artifacts")
    project.settings = {"private": False}
    project.snakemake("superseded")  # so that its plan is the last one
    return project


@pytest.fixture
def take_snapshot(project, monkeypatch):
    monkeypatch.chdir(project.root)
    for name in ("DVC_SITE_CACHE_DIR", "DVC_NO_ANALYTICS"):
        monkeypatch.setenv(name, project.environment[name])

    def take(with_private=False, drop_missing=False):
        return "\n".join(snapshot(project.plan(), with_private, drop_missing))

    return take


def tracked(project):
    digest = yaml.safe_load((project / "data.dvc").read_text())["outs"][0]["md5"]
    listing = project / ".dvc/cache/files/md5" / digest[:2] / digest[2:]
    return {entry["relpath"] for entry in json.loads(listing.read_text())}


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("content")


def follow_the_docs(project, remote):
    """Their commands as they stand, with this run's config and remote."""
    page = (ROOT / "docs/workflow.md").read_text()
    recipe = re.search(r"^    dvc remote add.*?\n\n", page, re.MULTILINE | re.DOTALL)[0]
    config = shlex.join(project.command()[5:])
    recipe = recipe.replace("/path/to/a/folder", shlex.quote(str(remote)))
    recipe = recipe.replace("snakemake snapshot", f"snakemake snapshot {config}")
    user = {"NAME": "Test", "EMAIL": "test@example.invalid"}
    variables = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in user.items()}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    project.run("bash", "-ec", recipe, environment=variables)


def test_push_clone_pull_and_nothing_is_left_to_do(public, tmp_path):
    left_out = [
        "private/task/mine-0123456789abcdef/task.npz",
        "artifacts/networks/mnist-0123456789abcdef/.partial-0-10/network-000000.json",
        "patients.csv",
        "my images/cat/0.png",
        "datasets/.DS_Store",
        "artifacts/task/Thumbs.db",
        "datasets/mnist/._images.gz",
        "datasets/mnist/.download.lock",
        "datasets/mnist/.incomplete-images.gz",
        "datasets/mnist/.partial-0123-images.gz",
    ]
    for name in [*left_out, "datasets/mnist/images.gz"]:
        put(public / "data" / name)
    # As in a clone of the project, whose own snapshot has no public remote.
    (public / "data.dvc").write_text(UNREACHABLE % "data")
    (public / "results/paper.dvc").write_text(UNREACHABLE % "paper")
    public.commit()
    follow_the_docs(public, tmp_path / "a b")
    assert public.git("status", "--porcelain") == ""
    assert "datasets/mnist/images.gz" in tracked(public)
    assert tracked(public).isdisjoint(left_out)
    assert not any(name.endswith(".done") for name in tracked(public))

    public.git("clone", ".", str(tmp_path / "a clone"))
    clone = Project(tmp_path / "a clone")
    clone.settings = public.settings
    put(clone / "data/private/kept.txt")
    clone.dvc("pull")
    pulled = clone.contents()
    assert "Nothing to be done" in clone.snakemake("--dry-run")
    assert "update pending" not in clone.snakemake("--summary")
    clone.settings = {"private": False, "tasks": {"mnist": {"title": "Digits"}}}
    assert clone.pending_stages() == set()  # although DVC has brought no stamps
    assert clone.contents() == pulled
    clone.settings = public.settings
    assert "Nothing to be done" in clone.snakemake()
    assert clone.tables() == public.tables()
    assert (clone / "data/private/kept.txt").exists()
    assert clone.git("status", "--porcelain") == ""
    clone.dvc("status", "--quiet")

    clone.settings = {"private": False, "network": {"learning_rate": 0.02}}
    assert "networks" in clone.pending()


def test_a_first_snapshot_in_a_clone_whose_pointer_cannot_be_pulled(public):
    (public / "data.dvc").write_text(UNREACHABLE % "data")
    public.commit()
    output = public.snakemake("snapshot", fails=True)
    assert "snakemake snapshot --cores 1 --config drop_missing=true" in output
    assert (public / "data.dvc").read_text() == UNREACHABLE % "data"


def test_a_partly_present_folder_drops_nothing_unasked(public, take_snapshot):
    take_snapshot()
    assert "no_scm = true" in (public / ".dvc/config.local").read_text().lower()
    whole = tracked(public)
    shutil.rmtree(public / "data/artifacts/descent")
    with pytest.raises(ArtifactError, match=r"not here:\s+data/artifacts/descent/"):
        take_snapshot()
    assert tracked(public) == whole
    take_snapshot(drop_missing=True)
    assert tracked(public) == {name for name in whole if "/descent/" not in name}


def test_private_runs_stay_out_unless_asked_each_time(project, take_snapshot):
    with pytest.raises(ArtifactError, match="with_private=true"):
        take_snapshot()
    shutil.copytree(project / "data/private/descent", project / "data/artifacts/descent")
    (project / ".dvcignore").unlink()
    put(project / "data/patients.csv")
    assert "Left out results/tiny/" in take_snapshot()
    public_files = tracked(project)
    assert all(name.startswith("artifacts/") for name in public_files)
    assert not (project / "results/tiny.dvc").exists()

    take_snapshot(with_private=True)
    assert any(name.startswith("private/task/") for name in tracked(project))
    assert (project / "results/tiny.dvc").exists()
    take_snapshot()
    assert tracked(project) == public_files


def test_a_gitignore_that_hides_the_results_from_dvc_is_pointed_out(public, take_snapshot):
    public.git("init")
    assert "Warning" not in take_snapshot()
    public.replace(".gitignore", "/results/?*", "/results/*")
    assert "`dvc push` will skip results/tiny.dvc" in take_snapshot()


def test_own_files_among_the_datasets_are_not_shared(public, own_table, take_snapshot):
    (public / "data/datasets").mkdir(exist_ok=True)
    (public / "my data.csv").rename(public / "data/datasets/mine.csv")
    own_table["files"]["train"] = "data/datasets/mine.csv"
    public.snakemake("superseded")  # so that its plan is the last one
    with pytest.raises(ArtifactError, match=r"your own files:\s+\S*data/datasets/mine.csv"):
        take_snapshot()


def test_a_damaged_artifact_is_not_snapshotted(public, take_snapshot):
    (public / public.folder("descent") / "record.json").write_text("{}")
    with pytest.raises(ArtifactError, match=r"damaged or incomplete:\s+data/artifacts/descent/"):
        take_snapshot()
    assert not (public / "data.dvc").exists()


@pytest.mark.parametrize("linked", ["data", "data/private", "data/private/descent"])
def test_a_linked_folder_is_not_silently_left_out(project, take_snapshot, tmp_path, linked):
    (project / linked).rename(tmp_path / "scratch")
    (project / linked).symlink_to(tmp_path / "scratch")
    with pytest.raises(ArtifactError, match=f"which are links:\\s+{linked}\n"):
        take_snapshot(with_private=True)
