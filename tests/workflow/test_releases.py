"""What earlier releases made of the tiny preset is reused, and gives the numbers that they gave."""

import shutil
import tarfile

import pandas as pd
import pytest

from biasbound.support.records import read_record
from tests.workflow.commands import ROOT

# Those of c8d251b do not say how their bits were found, so they are made again.
FITS = {"descent_bits", "network_bits", "dropout_bits", "model_bits"}
# Since 564b52a these are found in another way, as the changelog says.
REMADE = {"architecture_bits", "space_bits"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    with tarfile.open(ROOT / "tests/fixtures/tiny_runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def upgraded(project, release):
    for folder in ("data", "results", ".snakemake"):
        shutil.rmtree(project / folder)
    shutil.copytree(release, project.root, dirs_exist_ok=True)
    return {folder.name for folder in (release / "data/private").iterdir()}


def test_the_first_releases_artifacts_are_reused(stored, project):
    rules = upgraded(project, stored / "c8d251b")
    pending = project.pending_stages("all", "beyond")
    assert pending & rules <= FITS | REMADE, "a refactor needs `snakemake keep_keys`"


def test_the_last_releases_artifacts_give_its_tables(stored, project):
    rules = upgraded(project, release := stored / "564b52a")
    before = project.receipts()
    project.snakemake("all", "beyond", "--cores", "2")
    assert project.made_since(before, "data") & rules == REMADE, "see `snakemake keep_keys`"
    redrawn = project.made_since(before, "results") - {"data", "comparison"}
    names = [
        (project / job.outputs[0]).with_name(file.name)
        for job in project.plan().reports
        for file in job.outputs
        if file.suffix == ".csv" and file.parts[2] in redrawn
    ]
    old = {file.name: file for file in release.glob("results/tiny/*/*.csv")}
    # The changelog tells of these: two tables have a new name, and those of bounds/ are new.
    old = {
        name.replace("table1.", "table1_details.").replace("table2.", "table2_details."): file
        for name, file in old.items()
    }
    other = {"losses.csv", "bits.csv", "certificates.csv", "comparison.csv", "bound_curves.csv"}
    compared = [file for file in names if file.name in old.keys() - other]
    assert {"table1_details.csv", "table2_details.csv"} <= {file.name for file in compared}
    for file in compared:
        theirs = pd.read_csv(old[file.name])
        if file.name == "architectures.csv":  # which left out the random filters' error
            theirs = theirs.drop(columns="Bits: standard error")
        pd.testing.assert_frame_equal(pd.read_csv(file)[theirs.columns], theirs, obj=file.name)


def numbers(value):
    if isinstance(value, dict) and "squared_residuals" in value:
        # Rounding decides how they are shared among nearly equal eigenvalues.
        value = value | {"squared_residuals": sum(value["squared_residuals"])}
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize(
    ("rule", "field"),
    [("kernel_law", "eigenvalues"), ("descent", "laws"), ("networks", "networks")],
)
def test_todays_code_gives_what_is_stored_under_its_keys(stored, finished, rule, field):
    """Within rounding, since the stored runs come from another processor."""
    record = finished.folder(rule) / "record.json"
    old, new = (read_record(top / record)[field] for top in (stored / "564b52a", finished.root))
    assert numbers(new) == pytest.approx(numbers(old), rel=0.02, abs=1e-6)
