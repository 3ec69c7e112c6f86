"""Table 1's findings and checks follow the records that they are given."""

import pytest


def verdicts(report):
    return {each.claim: each.verdict for each in report.drawn().findings}


def row(report, title):
    table = report.drawn().tables["table1"]
    (cells,) = (each for each in table.rows if each[0] == title)
    return {
        name: getattr(cell, "text", cell) for name, cell in zip(table.columns, cells, strict=True)
    }


def test_a_figure_is_not_comparable_without_the_same_test_points_and_target(reference):
    report = reference["table1"]
    assert row(report, "MNIST")["Kernel, published"] == "2,568 (not comparable)"
    assert row(report, "Omniglot")["Kernel, published"] == "2,857"
    for change in ({"n_test": 99}, {"target": 0.02}):
        changed = report.with_changes("kernel/omniglot", **change)
        assert row(changed, "Omniglot")["Network, published"] == "1,925.6 (not comparable)"


def test_the_kernels_verdict_would_change_with_its_bits(reference):
    report, claim = reference["table1"], "The kernel's bits in Table 1"
    assert verdicts(report)[claim] == "Not reproduced"
    agreeing = report.with_changes("kernel/pendulum", bits=30).with_changes(
        "kernel/omniglot", bits=2800
    )
    assert verdicts(agreeing)[claim] == "Reproduced"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "Reproduced"), (1.02, "Not reproduced")])
def test_the_upper_bounds_verdict_follows_them(reference, factor, verdict):
    report = reference["table1"]
    bounds = report.record("upper_bounds/all")
    changed = report.with_changes("upper_bounds/all", mnist=factor * bounds["mnist"])
    assert verdicts(changed)["The upper bounds of Table 1"] == verdict


def test_the_checks_hold_the_exact_bits_and_every_loss(reference):
    report = reference["table1"]
    checks = {check.name: check for check in report.drawn().checks}
    exact, losses = (
        checks[f"table1: mnist, {what}"] for what in ("exact kernel bits", "the networks' losses")
    )
    assert (exact.values, exact.tolerance) == ([report.record("kernel/mnist")["bits"]], 0.001)
    assert (losses.values, losses.tolerance) == (report.record("network/mnist")["losses"], None)
