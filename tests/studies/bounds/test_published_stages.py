"""The COLT paper's experiments, job by job on a small task, and what their figures plot."""

import pkgutil

import numpy as np
import pytest
import torch

from biasbound.certificates.network import ReluNetwork
from biasbound.pipeline.config.run import parse_config
from biasbound.report.style import styled
from biasbound.studies.bounds.published import standardised
from biasbound.studies.bounds.splits import Splits
from biasbound.studies.bounds.stable_zeros import StableZeros
from biasbound.studies.bounds.theorem13 import Theorem13
from biasbound.studies.bounds.weights_file import read_weights, weights_path
from biasbound.studies.config import Config
from biasbound.support.errors import SettingError
from biasbound.support.records import RECORD, read_record
from biasbound.tasks.task import Task
from tests.pipeline.stages.in_process import Run, planned
from tests.report.conftest import KeptSheet
from tests.studies.configs import assert_full_in_the_reference
from tests.studies.published import assert_level, assert_line, assert_stairs, labelled

CPU = torch.device("cpu")
CONFIG = {
    "tasks": {"mnist": {"loader": "mnist", "target": 0.01}},
    "bounds": {
        "prior_points": [50],
        "sizes": [500, 1000],
        "published": {"steps": 30, "learning_rate": 0.1},
    },
    "sparsity": {
        "architectures": [[6]],
        "size_step": 1,
        "shrinkings": [0],
        "ratio_widths": [4, 8],
    },
}
PUBLISHED = {
    "curves": {"trained_prior": {"sizes": [425, 850], "bounds": {"6": [1.5, 0.25]}}},
    "test_errors": {"zero_prior": {"6": 0.125}},
}


@pytest.fixture(scope="module")
def run(blobs, tmp_path_factory):
    root = tmp_path_factory.mktemp("sparsity")
    run = Run(planned(root, CONFIG), root, blobs)
    run.job("draw_theorem13").settings["published"] = PUBLISHED
    return run


@pytest.fixture(scope="module")
def drawn(run):
    """The tables' rows, by column, and the figures' panels."""
    tables, figures = {}, {}
    for job in map(run.job, ["draw_theorem13"]):
        sheet = KeptSheet(run.root, job.settings, run.inputs(job))
        with styled():
            pkgutil.resolve_name(job.stage)(sheet)
        for name, table in sheet.tables.items():
            values = ([getattr(cell, "value", cell) for cell in row] for row in table.rows)
            tables[name] = [dict(zip(table.columns, row, strict=True)) for row in values]
        figures |= {name: figure.axes for name, figure in sheet.figures.items()}
        declared = {path.stem for path in job.outputs} - {"record"}
        assert {*sheet.tables, *sheet.figures} == declared
    return tables, figures


def stored(run, rule, job, *names):
    folder = run.folder(run.job(rule, job))
    return [ReluNetwork(*read_weights(weights_path(folder, name))) for name in names]


def record(run, rule, job):
    return read_record(run.folder(run.job(rule, job)) / RECORD)


def test_theorem13_follows_from_the_stored_weights(run, drawn, blobs):
    names = ("prior", "squared-sample-850")
    prior, network = stored(run, "train_penalised", "6-prior-50", *names)
    splits = Splits(blobs, 50, 0, CPU)
    sample, test = standardised(splits.sample(850)), standardised(splits.test())

    def bound(network):
        zeros = StableZeros(network, *sample, 12**0.5 * (1 + 1e-6))
        return pytest.approx(Theorem13(zeros, prior, 0.05).best().value)

    zero, trained, larger = drawn[0]["penalties"]
    assert [row["Prior's points"] for row in (zero, trained, larger)] == [0, 50, 150]
    assert trained["Theorem 13: squared"] == bound(network)
    assert trained["Error: squared"] == network.error(*test)
    assert drawn[0]["theorem13_distance"][0]["Not moved"] == bound(prior)
    assert (zero["Error: published"], zero["Theorem 13: published"]) == (0.125, None)
    assert (trained["Error: published"], trained["Theorem 13: published"]) == (None, 0.25)


def test_a_prior_ignores_the_sample_and_training_the_test_set(run, blobs, tmp_path):
    rule, job = "train_penalised", "6-prior-50"
    other_x = blobs.x_train.copy()
    other_x[np.random.default_rng(0).permutation(2000)[50:]] *= -1
    changed = {
        "sample": Task(other_x, blobs.y_train, blobs.x_test, blobs.y_test),
        "test": Task(blobs.x_train, blobs.y_train, -blobs.x_test, blobs.y_test),
    }
    # A proximal step may never leave the prior, whatever the sample.
    files = set(run.folder(run.job(rule, job)).glob("*.safetensors"))
    files = [path for path in files if not path.name.startswith("proximal")]
    assert len(files) > 2
    for what, task in changed.items():
        folder = Run(run.plan, tmp_path / what, task).folder(run.job(rule, job))
        for path in files:
            is_same = path.read_bytes() == (folder / path.name).read_bytes()
            assert is_same == (what == "test" or path.stem == "prior"), path.name


def test_the_figure_of_theorem13_keeps_quoted_curves_apart(run, drawn):
    zero, trained = drawn[1]["theorem13_curves"]
    for panel, job, sizes in (
        (zero, "6-prior-0", [500, 1000]),
        (trained, "6-prior-50", [425, 850]),
    ):
        networks = record(run, "theorem13", job)["networks"]
        values = [n["greedy"]["value"] for n in networks if n["penalty"] == "unsquared"]
        assert_line(labelled(panel, "6"), sizes, values)
    assert_line(quoted := labelled(trained, "6, published"), [425, 850], [1.5, 0.25])
    assert (quoted.get_linestyle(), len(zero.lines)) == ("--", 2)


def test_the_null_is_the_narrowest_networks_activity_at_each_width(run, drawn, blobs):
    (narrow,) = stored(run, "train_penalised", "4-4-prior-0", "unsquared-sample-1000")
    sample = standardised(Splits(blobs, 0, 0, CPU).sample(1000))
    first, second = 4 - StableZeros(narrow, *sample, 12**0.5 * (1 + 1e-6)).counts([1e-4])
    null = np.mean(12 * 2 * first + 4 * first * second + 2 * second * 3) / (96 + 64 + 24)
    panel, (_, row, *_) = drawn[1]["fixed_ratios"][0], drawn[0]["fixed_ratios"]
    assert row["Null"] == pytest.approx(null)
    assert_level(labelled(panel, "8-8, null"), x=row["Null"])
    shares = record(run, "theorem13", "8-8-prior-0")["networks"][0]["ratios"]["histogram"]
    assert_stairs(labelled(panel, "8-8"), shares, edges := np.linspace(0, 1, 101))
    assert row["Mean ratio"] == pytest.approx(shares @ (edges[1:] - 0.005), abs=0.006)


def test_a_published_bound_that_our_reading_misses_is_said_to_be_missed(run):
    (found,) = (
        each
        for each in record(run, "draw_theorem13", None)["findings"]
        if each["claim"] == "Theorem 13 gives 0.250 for hidden widths 6"
    )
    assert found["verdict"] == "Not reproduced under our reading"


@pytest.mark.parametrize(("name", "loader"), [("mnist", "fashion-mnist"), ("digits", "mnist")])
def test_published_bounds_go_with_the_data_and_not_its_name(name, loader, tmp_path):
    config = {"tasks": {name: {"loader": loader, "target": 0.01}}, "bounds": {"task": name}}
    config |= {key: {"enabled": False} for key in ("rare", "estimator_error")}
    job = Run(planned(tmp_path, config), tmp_path).job("draw_theorem13")
    assert bool(job.settings["published"]) == (loader == "mnist")


def test_a_network_too_deep_for_the_greedy_search_is_refused():
    with pytest.raises(SettingError, match=r"sparsity\.architectures\.0: .* at most 2"):
        parse_config({**CONFIG, "sparsity": {"architectures": [[4, 4, 4]]}}, Config)


def test_the_reference_is_the_full_run():
    assert_full_in_the_reference("sparsity")
