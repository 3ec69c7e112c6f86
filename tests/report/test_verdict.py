import math

import numpy as np
import pytest

from biasbound.report.contents import Check, SheetRecord
from biasbound.report.sheet import draw_report
from biasbound.report.table import Table, number
from biasbound.report.verdict import checks_in, judged, verdict


def results(ours, theirs, **sheet):
    sheets = [SheetRecord(**{"label": "", "items": [], "checks": ours} | sheet)]
    return [outcome.result for outcome in judged(sheets, theirs)]


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        (1000.9, 1000, "pass"),
        (1001.2, 1000, "FAIL"),
        (0.0009, 0, "pass"),
        (0.002, 0, "FAIL"),
        (math.inf, math.inf, "pass"),
        (math.inf, 1000, "FAIL"),
        (math.nan, 1000, "FAIL"),
    ],
)
def test_a_figure_must_lie_within_its_tolerance(ours, theirs, result):
    ours, theirs = ([Check("t: bits", [value], 0.001, "n", floor=1)] for value in (ours, theirs))
    assert results(ours, theirs) == [result]


def test_faithful_samples_seldom_fail_and_shifted_ones_do():
    rng = np.random.default_rng(0)

    def samples(size, shift=0):
        return [Check(f"t: {k}", list(rng.normal(shift, 1, size)), None, "n") for k in range(4)]

    assert sum("FAIL" in results(samples(20), samples(100)) for _ in range(100)) <= 3
    assert results(samples(20, shift=2), samples(100)) == ["FAIL"] * 4


def test_networks_that_diverged_count_against_a_sample():
    losses = list(np.linspace(0, 1, 100))
    ours = [*losses[::20], *[math.nan] * 15]
    assert results(*([Check("t: a", each, None, "n")] for each in (ours, losses))) == ["FAIL"]


def test_a_reduced_run_says_what_it_cannot_check():
    theirs = [
        Check(f"t: {name}", [1.0], 0.1, sizes)
        for name, sizes in zip("abcd", ["n", "n", None, "n"], strict=True)
    ]
    ours = [theirs[0], Check("t: b", [9.0], 0.1, "fewer"), theirs[2]]
    other_topic = Check("u: a", [1.0], 0.1)
    outcomes = judged([SheetRecord("Reduced", [], checks=ours)], [*theirs, other_topic])
    assert [each.reason for each in outcomes] == [
        "tolerance 10%",
        "this run has fewer; the reference has n",
        "this run is labelled as another experiment",
        "not run",
    ]
    assert verdict(outcomes).endswith(
        "1 of 1 checks agree with the reference. Another 3 cannot be checked by this run."
    )
    assert verdict(outcomes[1:]).startswith("Verdict: none.")


def test_the_references_own_records_confirm_nothing():
    checks = [Check("t: a", [1.0], 0.1, "n")]
    assert results(checks, checks, is_borrowed=True) == ["not checked"]


def test_a_tables_compared_cells_are_checks(tmp_path):
    rows = [["MNIST", number(200)], ["SVHN", "not run"]]
    table = Table("", ["Task", "Bits"], rows, keys=["Task"], compared=["Bits"], tolerance=0.3)
    draw_report(lambda sheet: sheet.table("bits", table), tmp_path / "sheet", {}, {})
    assert checks_in(tmp_path) == [Check("bits: MNIST, Bits", [200], 0.3)]
