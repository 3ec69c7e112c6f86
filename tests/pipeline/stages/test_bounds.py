"""The workflow topic, job by job, on a small task."""

import csv
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from biasbound.certificates.certify import certify
from biasbound.certificates.priors import PRIOR_CHOICES
from biasbound.certificates.study.splits import Splits
from biasbound.certificates.study.weights_file import read_weights, weights_path, write_weights
from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.job import Job
from biasbound.pipeline.plans import bounds
from biasbound.pipeline.runner import call_entry
from biasbound.pipeline.stages.task_file import TASK_FILE
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import RECORD, read_record
from biasbound.tasks.store import save_task
from biasbound.tasks.task import Task

TASK = Job("task", "mnist", "biasbound.support.errors:DataError")
PUBLISHED = {"bounds": {"theorem13": {"trained_prior": {"8-8": 1.234}}}}
SMALL = {
    "oracles": ["global", "sparse", "gradient"],
    "prior_points": [200],
    "sizes": [900],
    "architectures": [[8, 8]],
    "curve_widths": [8],
    "curve_move": {"last": 0.1},
    "learning_widths": [8, 8],
    "showcase_moves": [],
    "learning_moves": [{"last": 0.1}],
    "profile_points": 4,
    "data_free": [{"name": "plain", "width": 32, "threshold": 0.1, "steps": 20, "batch_size": 100}],
    "published": {"steps": 20, "input_length": 3},
    "stable": {"steps": 40, "batch_size": 32},
    "from_random": {"steps": 40, "batch_size": 32},
    "fine_tuning": {"steps": 10, "batch_size": 100},
}


def plan(**section):
    tasks = {"mnist": {"loader": "mnist", "target": 0.01}}
    config = parse_config({"tasks": tasks, "bounds": section})
    return bounds.jobs(config, {"mnist": TASK}, PUBLISHED)


def run(job, root, device="cpu"):
    folder = root / job.rule / job.name
    if not folder.exists():
        inputs = {label: run(source, root, device) for label, source in job.inputs.items()}
        context = JobContext(job.rule, folder, json.loads(json.dumps(job.settings)), inputs, device)
        call_entry(job.entry, context, bool(job.targets))
    return folder


def with_task(task, root):
    save_task(task, root / "task" / "mnist" / TASK_FILE)
    return root


@pytest.fixture(scope="module")
def root(blobs, tmp_path_factory):
    root = with_task(blobs, tmp_path_factory.mktemp("bounds"))
    run(*plan(**SMALL), root)
    return root


def table(root, name):
    with (root / "draw" / "bounds" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_tables_bound_follows_from_the_stored_weights(root, blobs):
    def model(name):
        state = load_file(weights_path(root / "train_for_bounds" / "8-8", name))
        layers = [nn.Linear(*state[f"{k}.weight"].shape[::-1], bias=False) for k in (0, 2, 4)]
        network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
        network.load_state_dict(state)
        return network

    network, prior = model("stable-200-sample-900_0.003_0.0_0.0"), model("stable-prior-200")
    splits = Splits(blobs, 200, 0, torch.device("cpu"))
    row, test = table(root, "certificates")[2], splits.test()
    expected = certify(network, *splits.sample(900), prior, choices=10**30, device="cpu")
    assert float(row["Bound: sparse"]) == pytest.approx(expected.bound)
    for column, each in (("Test error", network), ("Prior: test error", prior)):
        assert float(row[column]) == (each(test.x).argmax(1) != test.y).sum().item() / 1000
    assert float(row["Test error"]) < expected.bound < 1


def test_only_the_published_recipe_stands_beside_a_quoted_bound(root):
    assert [row["Theorem 13, published"] for row in table(root, "certificates")] == [
        "",
        "1.234",
        "",
    ]
    assert "| 1.234† |" in (root / "draw" / "bounds" / "certificates.md").read_text()


def test_the_report_has_every_table_and_figure(root):
    items = read_record(root / "draw" / "bounds" / RECORD)["items"]
    assert [item["kind"] for item in items] == ["table"] * 5 + ["figure"] * 4
    (row,) = table(root, "data_free")
    assert float(row["Test error"]) < float(row["Bound: gradient"])
    assert row["Sample"] == "1100"


def test_priors_ignore_the_sample_and_training_ignores_the_test_set(root, blobs, tmp_path):
    sample = np.random.default_rng(0).permutation(2000)[200:]
    other_x = blobs.x_train.copy()
    other_x[sample] *= -1
    changed = {
        "sample": Task(other_x, blobs.y_train, blobs.x_test, blobs.y_test),
        "test": Task(blobs.x_train, blobs.y_train, -blobs.x_test, blobs.y_test),
    }
    job = plan(**SMALL)[0].inputs["certified/8-8"].inputs["trained"]
    for what, task in changed.items():
        files = list(run(job, with_task(task, tmp_path / what)).glob("*.safetensors"))
        assert len(files) == 10
        for path in files:
            is_same = path.read_bytes() == (root / job.rule / job.name / path.name).read_bytes()
            is_prior = "prior" in path.name or path.name.endswith("_0.0_0.0_0.0.safetensors")
            assert is_same == (what == "test" or is_prior), path.name


@pytest.mark.gpu
def test_the_gpu_certifies_as_the_cpu_does(root, blobs, tmp_path):
    job = plan(**SMALL)[0].inputs["certified/8-8"]
    (tmp_path / "train_for_bounds").symlink_to(root / "train_for_bounds")
    on_gpu = read_record(run(job, with_task(blobs, tmp_path), "cuda") / RECORD)["networks"]
    for name, expected in read_record(run(job, root) / RECORD)["networks"].items():
        bound = expected["certificates"]["sparse"]["bound"]
        assert on_gpu[name]["certificates"]["sparse"]["bound"] == pytest.approx(bound, rel=0.02)
        if "theorem13" in expected:
            value = expected["theorem13"]["value"]
            assert on_gpu[name]["theorem13"]["value"] == pytest.approx(value, rel=1e-6)


def test_other_oracles_or_confidence_retrain_nothing():
    before, after = (plan(**change)[0].inputs for change in ({}, {"oracles": ["sparse"]}))
    for label, job in before.items():
        assert job.key != after[label].key
        assert job.inputs["trained"].key == after[label].inputs["trained"].key


def test_the_union_bound_must_cover_the_run():
    with pytest.raises(SettingError, match=r"bounds\.choices_exponent is 2,"):
        plan(choices_exponent=2)
    assert plan(choices_exponent=3)
    assert 10 ** plan()[0].settings["choices_exponent"] >= PRIOR_CHOICES


def test_inputs_scaled_by_the_whole_training_set_are_refused():
    own = {"files": {"train": "own.csv", "label": "y", "standardise": True}, "target": 0.01}
    with pytest.raises(SettingError, match="a prior would depend on the sample"):
        bounds.jobs(parse_config({"tasks": {"mnist": own}}), {"mnist": TASK}, PUBLISHED)


@pytest.mark.parametrize("oracles", [["sparse", "magic"], ["global"]])
def test_bad_oracles_are_refused(oracles):
    with pytest.raises(SettingError, match=r"bounds\.oracles"):
        plan(oracles=oracles)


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
