"""Publishing a run as the reference, and redrawing it."""

import shutil

from biasbound.support.records import read_record

ONLY_BITS = {topic: {"enabled": False} for topic in ("bounds", "rare", "estimator_error")}


def test_a_private_run_is_not_published(project):
    assert "is private" in project.snakemake("publish", fails=True)
    assert not (project / "results/reference").exists()


def test_a_published_run_is_redrawn_without_its_data_and_compared_with(project):
    # The same artifacts, where a run that is not private keeps them.
    (project / "data/private").rename(project / "data/artifacts")
    project.settings = {"private": False, **ONLY_BITS}
    project.snakemake("publish")
    table1 = (project / "results/tiny/table1/table1.csv").read_bytes()
    assert (project / "results/reference/table1/table1.csv").read_bytes() == table1
    receipts = read_record(project / "results/reference/records/provenance/record.json")
    assert {"networks", "kernel_law"} <= {each["rule"] for each in receipts["artifacts"]}

    project.snakemake()
    _, *rows = (project / "results/tiny/comparison/comparison.csv").read_text().splitlines()
    assert len(rows) >= 3
    assert all(",1.0," in row for row in rows if row.startswith("table1"))

    shutil.rmtree(project / "data")
    (project / "results/reference/table2/table2.md").write_text("edited by hand")
    assert "Tables that differ: table2/table2.md\n" in project.snakemake("replot")
    assert (project / "results/replot/table1/table1.csv").read_bytes() == table1
    assert not (project / "data").exists()
