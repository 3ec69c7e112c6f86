"""Train a model with `train_certified`, for a row of its table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from biasbound.certificates.classifier import Inputs, count_errors, eval_copy, outputs_of
from biasbound.certificates.drawn.adam import CosineAdam
from biasbound.certificates.drawn.certificate import DrawnCertificate
from biasbound.certificates.drawn.train import train_certified
from biasbound.certificates.inequality import binomial_bound
from biasbound.certificates.saved import save_certified
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.studies.bounds.splits import Examples
from biasbound.studies.drawn import priors
from biasbound.studies.drawn.records import DrawnModel, DrawnModels, HeldOut
from biasbound.support.advice import as_key_of, options_spelled
from biasbound.support.atomic import atomic_path
from biasbound.support.devices import resolve_device
from biasbound.support.errors import DataError, SettingError
from biasbound.support.records import typed
from biasbound.support.torch_state import flushed_subnormals, seeded_globally
from biasbound.tasks.backbones import Backbone, cached_outputs
from biasbound.tasks.data_folder import data_folder
from biasbound.tasks.task import Task

_CPU = torch.device("cpu")
_HELD_OUT_SHARE = 0.1
_ORDINARY_RATES = {"edges": 0.1, "backbone": 0.1, "cnn": 0.01, "mlp": 0.03}
_BATCH_SIZE = 250


def row(job: JobContext) -> None:
    """A fixed front runs once, so the stored prior and model are what comes after it."""
    task, spec, seed = input_task(job), job.settings["model"], job.settings["seed"]
    if task.classes is None:
        raise DataError(f"a certificate needs classes, but {task.name} is a regression task")
    device = resolve_device(job.device)
    with seeded_globally(seed, _CPU):
        prior, inputs = _prior_and_inputs(spec, task, len(task.classes), device)
    sample, test = (
        Examples(x, torch.from_numpy(np.searchsorted(task.classes, y)))
        for x, y in zip(inputs, (task.y_train, task.y_test), strict=True)
    )
    model, certificate = _train(job, prior, sample, spec)
    save_certified(job.folder, model, certificate)
    with atomic_path(job.folder / "prior.safetensors") as partial:
        safetensors.torch.save_file(prior.state_dict(), partial)

    order = torch.from_numpy(np.random.default_rng(seed).permutation(task.n_train))
    count = max(1, round(_HELD_OUT_SHARE * task.n_train))
    held, rest = (Examples(sample.x[i], sample.y[i]) for i in (order[:count], order[count:]))
    rate = _ORDINARY_RATES[spec["kind"]]
    ordinary = train_ordinarily(prior, *rest, spec["steps"], rate, seed, device)
    held_out = _held_out(ordinary, held, test, certificate.delta)
    record = replace(_record(model, certificate, test), held_out=held_out)
    job.write(DrawnModels(spec["kind"], [record], list(task.notes)))


def _prior_and_inputs(
    spec: Mapping[str, Any], task: Task, classes: int, device: torch.device
) -> tuple[nn.Module, list[Tensor]]:
    """The trainable part of the prior, and its inputs for the training and the test points."""
    images = [np.asarray(x, np.float32) for x in (task.x_train, task.x_test)]
    kind, shape = spec["kind"], task.x_train.shape[1:]
    if kind == "mlp":
        rows = [nn.functional.normalize(torch.tensor(x).flatten(1)) for x in images]
        return priors.mlp([task.features, *spec["hidden"], classes]), rows
    if len(shape) != 3:
        raise SettingError(
            f"a model of kind {kind} needs images, but {task.name} has shape {shape}"
        )
    if kind == "cnn":
        return priors.small_cnn(shape, classes), [torch.tensor(x) for x in images]
    if kind == "edges":
        front = priors.EdgeFeatures(spec["regions"], spec["blur"], spec["mirror"]).to(device)
        features = [outputs_of(front, Inputs(x, front, 100)) for x in images]
        return priors.linear_head(features[0].shape[1], classes), features
    backbone = Backbone(spec["backbone"], spec["pixels"], stages=2)
    stages = priors.CentredStages([s["num_chs"] for s in backbone.model.feature_info[:-3:-1]])
    pooled = (cached_outputs(backbone, x, data_folder() / "features", device) for x in images)
    features = [stages(torch.from_numpy(x)) for x in pooled]
    if not (groups := spec["like_classes"]):
        return priors.linear_head(features[0].shape[1], classes), features
    classifier = backbone.model.get_classifier().weight
    if len(groups) != classes or max(map(max, groups)) >= len(classifier):
        raise SettingError(
            f"like_classes needs a list for each of the {classes} classes of {task.name}, of "
            f"numbers below {len(classifier):,}"
        )
    return priors.head_from_classes(features[0].shape[1], classifier, groups), features


def _train(
    job: JobContext, prior: nn.Module, sample: Examples, spec: Mapping[str, Any]
) -> tuple[nn.Module, DrawnCertificate]:
    confidence = job.settings["delta"], 10 ** job.settings["choices_exponent"]
    options = {"steps": spec["steps"], "draws": spec["draws"], "device": job.device}
    options["discrete"] = job.settings.get("discrete", False)
    with options_spelled(as_key_of("bounds")):
        return train_certified(prior, *sample, *confidence, job.settings["seed"], **options)


def _record(model: nn.Module, certificate: DrawnCertificate, test: Examples) -> DrawnModel:
    measured = {
        "test_error": _errors(model, test) / len(test.y),
        "trained_parameters": sum(layer.mean.numel() for layer in certificate.posterior),
        "prior_points": 0,
    }
    return typed(DrawnModel, certificate.to_record() | measured, "a certificate")


def _held_out(model: nn.Module, held: Examples, test: Examples, delta: float) -> HeldOut:
    points, errors = len(held.y), _errors(model, held)
    bound = binomial_bound(errors, points, delta)
    return HeldOut(points, errors, bound, _errors(model, test) / len(test.y))


def _errors(model: nn.Module, points: Examples) -> int:
    return count_errors(outputs_of(model, Inputs(points.x, model, 1000)), points.y)


def train_ordinarily(
    prior: nn.Module, x: Tensor, y: Tensor, steps: int, rate: float, seed: int, device: torch.device
) -> nn.Module:
    """A copy of `prior`, after Adam on the cross-entropy with a cosine schedule."""
    model, generator = eval_copy(prior).to(device), torch.Generator().manual_seed(seed)
    optimiser = CosineAdam(model.parameters(), rate, steps)
    with flushed_subnormals():
        for _ in range(steps):
            rows = torch.randint(len(y), (_BATCH_SIZE,), generator=generator)
            nn.functional.cross_entropy(model(x[rows].to(device)), y[rows].to(device)).backward()
            optimiser.step()
    return model.cpu()
