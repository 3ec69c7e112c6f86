import os

import pytest
from filelock import FileLock

from tests.workflow.project import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The whole tiny preset, run once for all workers. Stories work on copies of it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    root = shared / "finished" / "my project"
    with FileLock(shared / "finished.lock"):
        if not root.exists():
            (root.parent / "output").write_text(Project.unpack(root).snakemake())
    assert (root.parent / "output").exists(), "the tiny run failed; see the first test's error"
    return Project(root)


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "my project (copy)")


@pytest.fixture
def own_table(project):
    """A row of the user's own data, from a CSV file."""
    rows = (f"{i % 7 / 7},{i % 11 / 11},{i % 7 / 7 + i % 11 / 22:.3f}" for i in range(60))
    (project / "my data.csv").write_text("\n".join(["a,b,y", *rows]) + "\n")
    row = {"target": 0.01, "files": {"train": "my data.csv", "label": "y"}}
    project.settings["tasks"] = {"mine": row}
    return row
