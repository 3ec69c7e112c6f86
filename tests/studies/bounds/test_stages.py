"""The comparison, job by job, on a small task."""

import pkgutil
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from biasbound.certificates.certify import certify
from biasbound.report.style import styled
from biasbound.studies.bounds.recheck import from_weights
from biasbound.studies.bounds.records import Networks
from biasbound.studies.bounds.splits import Splits
from biasbound.studies.bounds.weights_file import read_weights, weights_path, write_weights
from biasbound.support.errors import ArtifactError
from biasbound.support.records import RECORD, read_typed
from biasbound.tasks.task import Task
from tests.pipeline.stages.in_process import Run, planned
from tests.report.conftest import KeptSheet
from tests.studies.published import assert_band, assert_line, labelled

pytestmark = pytest.mark.filterwarnings("ignore:The bound is")
MOVE = {"steps": 30, "batch_size": 100, "temperature": 0.3, "near": 1}
SMALL = {
    "oracles": ["global", "sparse", "gradient"],
    "prior_points": [10],
    "sizes": [400, 900],
    "seeds": 2,
    "width": 12,
    "improvements": [0.1],
    "most_error": 0.4,
    "candidates": [{"layer": 2}, {"layer": 3}],
    "activity": {"width": 12, "shares": [0.3], "layers": [2], "dense_shares": [1]},
    "drawn": {"steps": 5, "draws": 1},
    "stable": {"steps": 30, "batch_size": 16},
    "fine_tuning": MOVE,
    "from_random": MOVE,
}
JOB = "pretrained-seed-1-for-global"


@pytest.fixture(scope="module")
def run(blobs, tmp_path_factory):
    root = tmp_path_factory.mktemp("bounds")
    config = {"tasks": {"mnist": {"loader": "mnist", "target": 0.01}}, "bounds": SMALL}
    return Run(planned(root, {**config, "sparsity": {"enabled": False}}), root, blobs)


@pytest.fixture(scope="module")
def sheet(run):
    job = run.job("draw_bounds")
    sheet = KeptSheet(run.root, job.settings, run.inputs(job))
    with styled():
        pkgutil.resolve_name(job.stage)(sheet)
    assert {*sheet.tables, *sheet.figures} == {path.stem for path in job.outputs}
    return sheet


@pytest.fixture(scope="module")
def raw(run):
    frame = pd.read_csv(run.folder(run.job("tidy_certificates")) / "certificates.csv")
    return frame.assign(seed=frame.network.str[5]).query("prior_points == 10")


def networks(run, rule, name):
    return read_typed(run.folder(run.job(rule, name)) / RECORD, Networks).networks


def least_by_seed(run, oracle):
    """By brute force, among the networks that were trained for any bound."""
    return [
        min(
            network.certificates[oracle].curve_value
            for rival in ("global", "sparse")
            for network in networks(run, "candidates", f"pretrained-seed-{seed}-for-{rival}")
            if network.errors.sample <= 0.9 * network.prior.sample
        )
        for seed in (0, 1)
    ]


def test_a_bound_and_its_errors_follow_from_the_stored_weights(run, blobs):
    def model(name):
        state = load_file(weights_path(run.folder(run.job("candidates", JOB)), name))
        layers = [nn.Linear(*state[f"{k}.weight"].shape[::-1], bias=False) for k in (0, 2, 4)]
        network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
        network.load_state_dict(state)
        return network

    stored = networks(run, "candidates", JOB)[0]
    network, prior = model(stored.name), model(stored.design.name)
    splits = Splits(blobs, 10, 1, torch.device("cpu"))
    expected = certify(network, *splits.sample(900), prior, choices=10**30, device="cpu")
    assert stored.certificates["sparse"].curve_value == pytest.approx(expected.curve_value)
    x, y = splits.test()
    for errors, each in ((stored.errors, network), (stored.prior, prior)):
        assert errors.test == (each(x).argmax(1) != y).sum().item() / 1000


def test_the_table_sets_each_bounds_best_against_the_others(run, sheet):
    table = sheet.tables["best_against_best"]
    rows = {row[1]: row for row in table.rows if row[0] == "Pretrained"}
    dense, sparse = (np.array(least_by_seed(run, oracle)) for oracle in ("global", "sparse"))
    assert rows["Global"][3].value == pytest.approx(dense.mean())
    assert rows["Sparse"][3].extra == {"least": sparse.min(), "most": sparse.max()}
    assert rows["Sparse"][4].value == pytest.approx((1 - sparse / dense).mean())
    assert rows["Global, on the sparse bound's network"][3].value >= dense.mean()
    assert getattr(rows["Sparse, on networks trained for it"][3], "value", np.inf) >= sparse.mean()
    learned, by_chance = rows["Sparse"][7], rows["Sparse"][9]
    assert by_chance.value < 0.1 <= learned.value
    assert rows["Hold-out"][2].value > rows["Hold-out"][3].value


def test_a_curve_keeps_its_distance_and_shows_the_seeds_spread(run, sheet):
    largest = networks(run, "candidates", JOB) + networks(run, "candidates", JOB[:-6] + "sparse")
    distances = {network.design: network.distance for network in largest}
    for network in networks(run, "bound_curves", "pretrained-seed-1"):
        assert network.distance == pytest.approx(distances[network.design], rel=0.02)
    smaller = [
        network.certificates["global"].curve_value
        for seed in (0, 1)
        for network in networks(run, "bound_curves", f"pretrained-seed-{seed}")
        if "global" in network.certificates
    ]
    bounds = np.array([smaller, least_by_seed(run, "global")])
    panel = sheet.figures["bound_curves"].axes[1]
    assert panel.get_title() == "Pretrained start"
    assert_line(labelled(panel, "Global"), [400, 900], bounds.mean(1))
    assert_band(panel.collections[0], [400, 900], bounds.min(1), bounds.max(1))


def test_the_raw_certificates_have_every_method_and_lie_above_the_test_error(raw):
    assert set(raw.method) == {"global", "sparse", "gradient", "holdout", "drawn"}
    assert not raw.duplicated(["network", "method", "sample_size"]).any()
    assert (raw.test_error < raw.bound).all()


def test_the_published_weights_recheck_and_other_weights_do_not(run, blobs, tmp_path):
    for job in (job for job in run.plan.jobs if job.name.startswith("pretrained-seed-0")):
        shutil.copytree(run.folder(job), tmp_path / f"records/{job.rule}/{job.name}-{job.key}")

    def agreed():
        return [each[3] for each in from_weights(tmp_path, blobs, run.plan.config["bounds"])]

    assert set(agreed()) == {True}
    path = min(tmp_path.glob("records/bound_curves/*/published/*removes*"))
    write_weights(path, [weight + 0.05 for weight in read_weights(path)[0]])
    assert False in agreed()


def test_priors_ignore_the_sample_and_training_ignores_the_test_set(run, blobs, tmp_path):
    other_x, job = blobs.x_train.copy(), run.job("candidates", JOB)
    other_x[np.random.default_rng(1).permutation(2000)[10:]] *= -1
    changed = {
        "sample": Task(other_x, blobs.y_train, blobs.x_test, blobs.y_test),
        "test": Task(blobs.x_train, blobs.y_train, -blobs.x_test, blobs.y_test),
    }
    for what, task in changed.items():
        files = list(Run(run.plan, tmp_path / what, task).folder(job).glob("*.safetensors"))
        assert len(files) == 4
        for path in files:
            is_same = path.read_bytes() == (run.folder(job) / path.name).read_bytes()
            assert is_same == (what == "test" or "removes" not in path.name), path.name


@pytest.mark.gpu
def test_the_gpu_trains_and_certifies_much_as_the_cpu_does(run, blobs, tmp_path):
    on_gpu = networks(Run(run.plan, tmp_path, blobs, "cuda"), "candidates", JOB)
    for found, expected in zip(on_gpu, networks(run, "candidates", JOB), strict=True):
        value = expected.certificates["sparse"].curve_value
        assert found.certificates["sparse"].curve_value == pytest.approx(value, rel=0.2)


def test_weights_files_keep_biases_and_name_their_format(tmp_path):
    path, weights = tmp_path / "w.safetensors", [torch.eye(3), torch.ones(2, 3)]
    write_weights(path, weights, [None, torch.tensor([1.0, 2.0])])
    (first, second), (none, bias) = read_weights(path)
    assert torch.equal(first, weights[0])
    assert torch.equal(second, weights[1])
    assert (none, bias.tolist()) == (None, [1, 2])
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(ArtifactError, match="not a readable"):
        read_weights(path)
    save_file({"0.weight": torch.eye(2)}, path)
    with pytest.raises(ArtifactError, match="unknown format"):
        read_weights(path)
