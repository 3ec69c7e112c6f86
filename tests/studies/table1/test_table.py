import math
from dataclasses import replace

import pytest

from biasbound.laws.estimate import Estimate
from biasbound.report import comparison, terminal
from biasbound.report.sheet import draw_report
from biasbound.report.table import as_cell
from biasbound.studies.table1.records import SpaceBits
from biasbound.studies.table1.report.cells import estimate_cell
from biasbound.studies.table1.report.table import draw

EXACT = Estimate(0.01, 1234.5, method="exact", solver_error=0.0)
FIT = Estimate(0.01, 12.0, 10.0, 15.0, True, count=0, count_bits=math.inf, sample_size=8)


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (EXACT, "1,234"),
        (replace(EXACT, bits=math.inf), "infinite"),
        (replace(EXACT, solver_error=math.inf), "unresolved"),
        (Estimate(0.01, 12.0, method="simulation", standard_error=0.25), "12.0 ± 0.25"),
        (FIT, "12.0† (10.0 to 15.0)"),
        (
            replace(FIT, count=2, count_bits=2, extrapolated=False),
            "12.0 (10.0 to 15.0); counted 2.00",
        ),
        (replace(FIT, bits=math.nan, high=math.inf, method="count"), "over 10.0"),
        (replace(FIT, bits=math.nan, method="range"), "10.0 to 15.0"),
        (replace(FIT, bits=0.0, low=0.0, high=0.001, count=8, count_bits=0.0), "0"),
    ],
)
def test_one_function_words_every_estimate(estimate, text):
    cell = estimate_cell(estimate)
    assert cell.text == text
    assert (cell.value is None) == (text == "unresolved")


@pytest.fixture(scope="module")
def with_spaces(reference):
    report = reference["table1"].with_settings(spaces=[["wide", "Wide"], ["mine", "Task"]])
    for label, estimate in {
        "mnist/wide": replace(EXACT, solver_error=3.0),
        "cifar10/wide": replace(EXACT, solver_error=math.inf, warnings=("Rounding decides.",)),
        "mnist/mine": replace(FIT, warnings=("A poor fit.",)),
    }.items():
        report = report.with_record(f"space/{label}", SpaceBits(estimate))
    return report


def test_each_listed_space_gets_a_column_with_its_marks_and_notes(reference, with_spaces):
    before, table = (
        each.drawn().tables["table1_details"] for each in (reference["table1"], with_spaces)
    )
    assert with_spaces.drawn().tables["table1"].columns[9:] == ("Wide", "Task (mine)")
    assert table.columns == [*before.columns, "Wide", "Task (mine)"]
    assert repr([row[:-2] for row in table.rows]) == repr(before.rows)  # a range has the value NaN
    assert [[as_cell(cell).text for cell in row[-2:]] for row in table.rows] == [
        ["", ""],
        ["1,234", "12.0† (10.0 to 15.0)"],
        ["unresolved", ""],
        *[["", ""]] * 3,
    ]
    mnist, cifar10 = (
        next(note for note in table.notes if note.startswith(task)) for task in ("MNIST", "CIFAR")
    )
    assert mnist.endswith(
        "For Wide: The solver estimates its error in the exact value at 3.0 bits. "
        "For Task (mine): A poor fit."
    )
    assert cifar10.endswith("For Wide: Rounding decides.")


def test_the_terminal_shows_the_tasks_that_ran_whatever_the_last_column(
    with_spaces, tmp_path, capsys
):
    draw_report(draw, tmp_path / "table1", with_spaces.settings, with_spaces.inputs)
    draw_report(comparison.draw, tmp_path / "comparison", {"reference": []}, {})
    terminal.show({tmp_path / name: tmp_path / name for name in ("table1", "comparison")}, tmp_path)
    header = next(line for line in capsys.readouterr().out.splitlines() if " Task " in line)
    assert header.split() == ["Task", "Pendulum", "MNIST", "CIFAR-10", "Omniglot"]


def test_another_target_is_said_beside_the_published_figures(reference):
    table = (
        reference["table1"]
        .with_changes("kernel/mnist", target=0.002)
        .drawn()
        .tables["table1_details"]
    )
    (note,) = (note for note in table.notes if "are for the target" in note)
    assert note.startswith("MNIST")
    assert note.endswith("The published figures are for the target 0.001.")


def test_a_diverged_descent_is_named(reference):
    diverged = {"exact_bits": 1.0, "exact_mean": 0.1, "n_test": 5, "failure": "It diverged."}
    tables = reference["table1"].with_record("descent/pendulum", diverged).drawn().tables
    assert "diverged" in tables["table1_details"].rows[0]
    assert "Pendulum: It diverged." in tables["kernel_bridge"].notes


def test_the_fit_on_standardised_inputs_brings_its_warnings(reference):
    record = reference["table1"].record("network/mnist")
    record |= {"fit": {**record["fit"], "warnings": ["A poor fit."]}, "median": 5.0}
    table = (
        reference["table1"]
        .with_record("standardised/mnist", record)
        .drawn()
        .tables["table1_details"]
    )
    (note,) = (note for note in table.notes if "A poor fit." in note)
    assert note.startswith("MNIST")
    assert "worse than a constant" in note.partition("On standardised inputs:")[2]
