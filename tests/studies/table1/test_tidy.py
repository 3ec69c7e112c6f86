import math

import pytest

from biasbound.studies.table1.loss_records import Network, Networks, SpaceLaw
from biasbound.studies.table1.report import tidy
from tests.studies.published import (
    assert_columns_are_documented,
    published_table,
    stored,
    tidy_frame,
)


@pytest.mark.parametrize("report", [tidy.losses, tidy.bits])
def test_the_columns_are_documented(report, tmp_path):
    assert_columns_are_documented(report, tmp_path)


def test_every_hypothesis_has_a_row(tmp_path):
    records = {
        "networks/a/2-3": Networks([Network(2, math.nan, "float32", None, None)]),
        "networks/b/0-1": Networks([Network(0, 0.5, "float32", "dense", None)]),
        "networks/a/0-2": Networks(
            [Network(i, i + 1 / 3, "float32", "dense", 0.25) for i in (0, 1)]
        ),
        "space/a/=cmd": SpaceLaw({"law": "trained", "losses": [0.75, math.inf]}, 7),
        "space/a/sorted": SpaceLaw({"law": "fit", "losses": [0.25]}, 7),
        "space/a/exact": SpaceLaw({"law": "kernel"}, 7),
    }
    tidy_frame(tidy.losses, tmp_path, stored(tmp_path, records))
    assert (tmp_path / "losses.csv").read_text().split(",Cut\n") == [
        "task,space,seed,loss,error,index,source,label\n"
        "a,network,7,0.3333333333333333,0.25,0,network",
        "a,network,7,1.3333333333333333,0.25,1,network",
        "a,network,7,,,2,network",
        "a,'=cmd,7,0.75,,0,spaces",
        "a,'=cmd,7,inf,,1,spaces",
        "a,sorted,7,0.25,,,spaces",
        "b,network,7,0.5,,0,network",
        "",
    ]


def test_bits_are_those_of_the_published_tables(reference, tmp_path):
    frame = tidy_frame(tidy.bits, tmp_path, reference["table1"].inputs)
    spaces = frame.set_index(["space", "task"])
    table1, bridge = (
        published_table("table1/table1_details")[:4],
        published_table("table1/kernel_bridge")[:4],
    )
    fitted = "Network, fitted (step 4)"
    for ours, theirs in (
        (spaces.bits["kernel"], table1["Kernel, exact (step 6)"]),
        (spaces.target["descent"], table1["Target MSE"]),
        (spaces.bits["descent"], bridge["5. Exact law"]),
        (spaces.bits["network"], table1[fitted]),
        (spaces.low["network"], table1[f"{fitted}: low"]),
        (spaces.high["network"], table1[f"{fitted}: high"]),
    ):
        assert list(ours) == pytest.approx(list(map(float, theirs)), rel=1e-12)
    assert list(spaces.method.xs("mnist", level="task")) == 2 * ["exact"] + ["fit"]
    assert spaces.extrapolated["network", "mnist"]


def test_unresolved_bits_and_a_diverged_descent_give_no_number(reference, tmp_path):
    diverged = {"exact_bits": 1.0, "exact_mean": 0.1, "n_test": 5, "failure": "It diverged."}
    report = reference["table1"].with_changes("kernel/mnist", error_bits=math.inf)
    frame = tidy_frame(tidy.bits, tmp_path, report.with_record("descent/mnist", diverged).inputs)
    missing = frame[frame.bits.isna()]
    assert missing[["task", "space", "target", "resolved"]].to_numpy().tolist() == [
        ["mnist", "kernel", 0.001, False],
        ["mnist", "descent", 0.001, True],
    ]
    assert missing.reason.iloc[1] == "It diverged."


def test_bits_on_standardised_inputs_carry_the_librarys_warnings(reference, tmp_path):
    record = {**reference["table1"].record("network/mnist"), "median": 5.0}
    report = reference["table1"].with_record("standardised/mnist", record)
    rows = tidy_frame(tidy.bits, tmp_path, report.inputs).set_index(["task", "space"]).sort_index()
    assert "worse than a constant" in rows.warnings["mnist", "network-standardised"]
