"""The stages and reports of the bits, run in this process on a plan of a few small jobs."""

import csv
import math

import numpy as np
import pytest
import yaml

import biasbound as bb
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.studies.table1 import bits
from biasbound.studies.table1.bits import histogram
from biasbound.studies.table1.kernel_records import Descent, KernelCurve, KernelLawRecord
from biasbound.studies.table1.loss_records import Network, Networks
from biasbound.studies.table1.records import (
    DescentBits,
    KernelBits,
    NetworkBits,
    NetworkRanges,
    UpperBounds,
)
from biasbound.support.errors import ArtifactError
from biasbound.support.records import RECORD, read_record, read_typed, typed, write_record
from tests.pipeline.stages.in_process import Run, planned
from tests.studies.published import assert_records_are_whole
from tests.workflow.commands import ROOT

PUBLISHED = yaml.safe_load((ROOT / "workflow/published.yaml").read_text())
NETWORK = {"width": 16, "depth": 1, "epochs": 4, "batch_size": 20, "learning_rate": 0.01}
SCHEDULE = {"alpha_rate": 0.01, "a_rate": 0.01, "batch_size": 50, "group_size": 100, "epochs": 2}
CONFIG = {
    "tasks": {
        "mnist": {
            "title": "Digits $_%",
            "target": 0.001,
            "loader": "mnist-5k",
            "options": {"train": 200, "test": 20},
            "descent": {**SCHEDULE, "snapshots": [1, 2]},
        },
        "svhn": {"enabled": False, "target": 0.01, "loader": "svhn"},
    },
    "kernel": {"bandwidth": 5, "curve_shares": [0.5]},
    "descent": {"hypotheses": 200, "test_points": 10},
    "network": {"count": 12, **NETWORK},
    "spaces": [{"name": "rbf", "space": "biasbound:KernelSpace", "sweep": {"bandwidth": [3, 8]}}],
    "execution": {"networks_per_job": 7},
    "readings": {"enabled": False},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("bits")
    return Run(planned(root, CONFIG), root)


@pytest.fixture(scope="module")
def task():
    return bb.load_task("mnist-5k", train=200, test=20)


def test_table1_holds_the_librarys_numbers(run, task):
    row, _ = run.rows("draw_table1", "table1_details")
    exact = bb.KernelSpace(5, device="cpu").loss_law(task).bits(0.001)
    fit = bb.fit_losses(bb.NetworkSpace(**NETWORK, device="cpu").losses(task, 12, seed=0))
    assert float(row["Kernel, exact (step 6)"]) == pytest.approx(exact, rel=1e-9)
    assert float(row["Kernel, exact, per test point"]) == pytest.approx(exact / 20, rel=1e-9)
    assert float(row["Network, fitted (step 4)"]) == pytest.approx(fit.bits(0.001), rel=1e-6)
    assert row["Network, fitted (step 4): extrapolated"] == "True"
    assert float(row["Kernel, published"]) == PUBLISHED["table1"]["mnist"]["kernel"]


def test_table1_is_a_view_of_its_details(run):
    ((row,), (details, _)) = (
        run.rows("draw_table1", name) for name in ("table1", "table1_details")
    )
    for column, detailed in (
        ("Kernel, exact", "Kernel, exact (step 6)"),
        ("Network, count or range: low", "Network, with no fit: low"),
        ("Network, extrapolated", "Network, fitted (step 4)"),
    ):
        assert row[column] == details[detailed] != ""


def test_table1_has_the_networks_range_and_both_limits(run, task):
    row, _ = run.rows("draw_table1", "table1_details")
    found = bb.NetworkSpace(**NETWORK, device="cpu").loss_law(task, 12).estimate(0.001)
    ends = [float(row[f"Network, with no fit: {end}"]) for end in ("low", "high")]
    assert (found.method, ends) == ("range", pytest.approx([found.low, found.high], rel=1e-4))
    bias = 1 / np.square(task.x_train).sum(axis=(1, 2, 3)).mean()
    for column, space in (
        ("Network at infinite width, exact", bb.FittedSpace("mlp", depth=2, bias=float(bias))),
        ("Fitted kernel, exact", bb.FittedSpace("rbf")),
    ):
        assert float(row[column]) == pytest.approx(space.loss_law(task).bits(0.001), rel=1e-4)


def test_networks_without_their_outputs_are_only_counted(run):
    job, part = run.job("network_ranges"), run.root / "bare"
    networks = [Network(index, 0.02, "float32", "dense", index / 20) for index in range(12)]
    write_record(part / "record.json", "networks", {"networks": networks})
    bare = run.run(job, {"task": run.folder(run.job("task")), "part/all": part}, "bare")
    ranges = read_typed(bare / RECORD, NetworkRanges)
    assert (ranges.at_target.method, ranges.at_target.high) == ("count", math.inf)
    assert ranges.as_accuracies["Linear"].bits == 2  # errors of 0, 5% and 10% reach its 12%
    report = run.job("draw_table1")
    drawn = run.run(report, {**run.inputs(report), "ranges/mnist": bare}, "bare")
    assert "stored without their outputs" in (drawn / "table1_details.md").read_text()


def test_table1_says_what_was_reduced_or_not_run(run, task):
    digits, svhn = run.rows("draw_table1", "table1_details")
    assert digits["Task"] == "Digits $_% (sample)"
    assert svhn["Kernel, exact (step 6)"] == svhn["Network, fitted (step 4)"] == "not run"
    text = (run.folder(run.job("draw_table1")) / "table1_details.md").read_text()
    capped = bb.KernelSpace(5, device="cpu").loss_law(task.subset(test=10)).bits(0.001)
    assert f"first 10 test points, where the exact value is {capped:,.0f} bits" in text
    assert "network.count = 12 (reference: 100)" in text
    assert "not the full dataset" in text


def test_the_bridge_changes_units_and_nothing_else_in_its_second_step(run):
    for table in ("kernel_bridge", "network_bridge"):
        row = run.rows("draw_table1", table)[0]
        nats = float(row["1. SciPy's default fit (nats)"])
        assert float(row["2. In bits"]) == pytest.approx(nats / math.log(2))


def test_figure4_has_every_snapshot_even_the_last_epoch(run):
    report = run.job("draw_kernel_figures")
    record = read_record(run.folder(run.job("descent_bits")) / "record.json")
    assert list(record["snapshots"]) == ["1", "2"]
    histogram = record["histogram"]
    assert np.diff(histogram["edges"]) @ histogram["heights"] == pytest.approx(1)
    assert (run.folder(report) / "figure4.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("failures", "cell", "note"),
    [
        ([math.nan, 0.2], "†", "1 diverged and 1 did hardly better than a constant"),
        ([math.inf] * 12, "over 1.92", "12 diverged"),
    ],
)
def test_failed_networks_are_counted_and_block_no_report(run, failures, cell, note):
    fitting = run.job("network_bits")
    losses = [*failures, *np.linspace(0.02, 0.03, 12 - len(failures))]
    networks = [Network(index, loss, "float32", "dense", 0.5) for index, loss in enumerate(losses)]
    part = run.root / f"part-{len(failures)}"
    write_record(part / "record.json", "networks", {"networks": networks})
    inputs = {"task": run.folder(run.job("task")), "part/all": part}
    fitted = run.run(fitting, inputs, part.name)
    drawn = {}
    for name in ("table1", "table2", "network_figures"):
        report = run.job(f"draw_{name}")
        drawn[name] = run.run(report, {**run.inputs(report), "network/mnist": fitted}, part.name)
    (_, item, *_) = read_record(drawn["table1"] / "record.json")["items"]
    assert cell in item["rows"][0][item["columns"].index("Network, fitted (step 4)")]
    assert note in " ".join(item["notes"])


@pytest.mark.parametrize("df", [1, 50])
def test_a_histogram_and_its_law_have_the_same_scale_on_either_axis(df):
    law = bb.GeneralizedChi2(0.01, df, 0)
    drawn = histogram(law.sample(50_000, seed=0), {"law": law})
    assert drawn.log == (df == 1)
    assert max(drawn.heights) == pytest.approx(max(drawn.densities["law"]), rel=0.1)


def test_bits_that_rounding_decides_are_not_printed(run):
    table1 = run.job("draw_table1")
    inputs = run.inputs(table1)
    record = {**read_record(inputs["kernel/mnist"] / "record.json"), "error_bits": math.inf}
    write_record(run.root / "unresolved/record.json", "kernel_bits", record)
    drawn = run.run(table1, {**inputs, "kernel/mnist": run.root / "unresolved"}, "unresolved")
    row = next(csv.DictReader((drawn / "table1_details.csv").read_text().splitlines()))
    assert row["Kernel, exact (step 6)"] == "unresolved"
    assert row["Kernel, exact, per test point"] == ""
    row = next(csv.DictReader((drawn / "kernel_bridge.csv").read_text().splitlines()))
    assert row["6. Exact solver"] == "unresolved"


def test_the_tables_warn_of_bits_that_say_little_as_the_library_does(run, task):
    (warning, *_) = (
        line
        for line in bb.KernelSpace(5.0, device="cpu").loss_law(task).estimate(0.001).warnings
        if "worse than a constant" in line
    )
    assert warning in (run.folder(run.job("draw_table1")) / "kernel_details.md").read_text()
    assert warning in (run.folder(run.job("tidy_bits")) / "bits.csv").read_text()


def test_each_listed_space_has_its_column(run, task):
    row, _ = run.rows("draw_table1", "table1_details")
    for bandwidth in (3, 8):
        exact = bb.KernelSpace(bandwidth, device="cpu").loss_law(task).bits(0.001)
        assert float(row[f"rbf, bandwidth {bandwidth}"]) == pytest.approx(exact, rel=1e-9)


def test_the_four_upper_bounds_match_the_published_ones(default_plan, tmp_path):
    run = Run(default_plan, tmp_path)
    computed = read_record(run.folder(run.job("upper_bounds")) / "record.json")
    for name, quoted in PUBLISHED["table1"].items():
        assert computed[name] == pytest.approx(quoted["upper_bound"], rel=0.01)


def part(indices, rate=None, median=None):
    """Equal losses, which no law fits: the error rates are what matters here."""
    return Networks([Network(index, 0.01, "float32", None, rate) for index in indices], median)


@pytest.mark.parametrize(
    ("parts", "median"),
    [
        ([part(range(2), rate=0.5), part(range(2, 6), rate=0.25)], 0.25),
        ([part(range(6), median=0.125)], 0.125),
        ([part(range(3), median=0.125), part(range(3, 6), median=0.125)], 0.125),
        ([part(range(3), median=0.125), part(range(3, 6), rate=0.25)], None),
        ([part(range(6))], None),
    ],
)
def test_the_median_error_rate_is_of_all_the_networks_or_absent(tmp_path, parts, median):
    records = {f"part/{index}": each for index, each in enumerate(parts)}
    records["task"] = TaskRecord("mnist", "classification", [], 10, 10, 10, 0.09)
    for label, record in records.items():
        write_record(tmp_path / label / RECORD, "test", record)
    inputs = {label: tmp_path / label for label in records}
    bits.networks(JobContext("", tmp_path, {"target": 0.001, "censor": 0.2}, inputs))
    assert read_typed(tmp_path / RECORD, NetworkBits).median_error_rate == median


@pytest.mark.parametrize(
    ("rule", "kind"),
    [
        ("task", TaskRecord),
        ("kernel_law", KernelLawRecord),
        ("kernel_curve", KernelCurve),
        ("descent", Descent),
        ("kernel_bits", KernelBits),
        ("descent_bits", DescentBits),
        ("network_bits", NetworkBits),
        ("upper_bounds", UpperBounds),
    ],
)
def test_a_published_record_loses_nothing_when_it_is_read(rule, kind, tmp_path):
    assert_records_are_whole(rule, kind, tmp_path)


@pytest.mark.parametrize(
    ("kind", "damaged"),
    [(DescentBits, {"exact_bits": 1.0, "exact_mean": 0.1, "n_test": 5}), (Descent, {"laws": {}})],
)
def test_a_damaged_record_does_not_pass_for_one_of_a_divergence(kind, damaged):
    with pytest.raises(ArtifactError):
        typed(kind, damaged, "it")
