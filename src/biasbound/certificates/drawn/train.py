"""Training any torch classifier so that its own training sample certifies it."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.utils.checkpoint import CheckpointError

from biasbound.certificates import classifier, tracing
from biasbound.certificates.assumptions import check_sample
from biasbound.certificates.classifier import (
    Inputs,
    agree,
    count_errors,
    eval_copy,
    outputs_of,
    run,
    state_of,
)
from biasbound.certificates.drawn.certificate import DrawnCertificate, setting_count
from biasbound.certificates.drawn.noisy import NoisyLayer, NoisyModel
from biasbound.certificates.drawn.posterior import (
    Draw,
    Draws,
    LayerPosterior,
    affine_modules,
    assign,
    digest_of,
    padding_rows,
    trainable_layers,
)
from biasbound.certificates.drawn.training import Schedule, Training
from biasbound.certificates.inequality import check_delta, check_points, complexity
from biasbound.certificates.loaders import gathered
from biasbound.certificates.network import refuse_shared_parameters
from biasbound.certificates.sample import class_indices
from biasbound.support.checks import positive_number, whole_number
from biasbound.support.devices import free_memory, resolve_device
from biasbound.support.errors import ModelError
from biasbound.support.progress import progress
from biasbound.support.torch_state import default_modes, flushed_subnormals, true_float32

Module = TypeVar("Module", bound=nn.Module)

_LEAST_STEPS = 600
_EPOCHS = 20


def train_certified(
    prior: Module,
    x: Any,
    y: Any = None,
    delta: float = 0.05,
    choices: int = 1,
    seed: int = 0,
    *,
    start: nn.Module | None = None,
    steps: int | None = None,
    batch_size: int = 500,
    learning_rate: float = 0.2,
    draws: int = 16,
    eigenbasis: bool = True,
    discrete: bool = False,
    device: str | torch.device | None = None,
) -> tuple[Module, DrawnCertificate]:
    """Train a copy of `prior` on (x, y), and bound its test error from the same points.

    docs/certificates.md lists what you must guarantee.

    Args:
        prior: Any classifier with one score for each class, at weights that never saw the points.
            Parameters without `requires_grad` and all buffers stay as they are. It is not changed.
        x: The inputs of independent points: an array, which may be memory-mapped, a tensor, or a
            dict of the model's keywords. Without `y`, a DataLoader or other batches, of (inputs,
            labels) or of dicts with "labels", which are read into memory.
        y: Their classes, as indices of the model's outputs.
        delta: The chance that the bound fails, over the sample and the draw of the weights.
        choices: Among how many calls you will report the best. Calls with other training
            settings or seeds count, as each draws its weights anew.
        seed: Fixes the training and the draw.
        start: The same architecture at weights to start from, which may have seen the points. Only
            the parameters that are trainable in `prior` are read.
        steps: Of the optimiser. By default 20 passes over the sample, and at least 600 steps.
        batch_size: How many points are on the device at once.
        learning_rate: Adam's, in units of the prior's deviation.
        draws: How many models to draw. The best is kept, which costs ln(draws) nats.
        eigenbasis: Shape each layer's noise along the main directions of its inputs.
        discrete: The inputs take so few values that independent points can be equal.
        device: "cpu", "cuda" or "cuda:N". By default a GPU if there is one.

    Returns:
        An ordinary model of the prior's class, in eval mode on the prior's device, and its
        certificate.
    """
    delta, choices = check_delta(delta), whole_number(choices, "choices")
    seed, draws = whole_number(seed, "seed", minimum=0), whole_number(draws, "draws")
    batch_size = whole_number(batch_size, "batch_size")
    rate = positive_number(learning_rate, "learning_rate")
    if steps is not None:
        steps = whole_number(steps, "steps")
    with plain_arithmetic(device := resolve_device(device)):
        working = _trainable_copy(prior).to(device)
        settings = setting_count(len(trainable_layers(working)), draws, choices)
        starting = None if start is None else _starting_weights(start, prior)
        inputs, labels, classes = checked_sample(working, x, y, discrete, batch_size)
        points = len(labels)
        steps = steps or max(_LEAST_STEPS, math.ceil(_EPOCHS * points / batch_size))
        union = points * complexity(0.0, settings, points, delta)
        rest, features = without_front(working, inputs)
        schedule = Schedule(steps, batch_size, rate, eigenbasis)
        posterior = _fit(working, rest, features, labels, schedule, starting, union, seed)
        source = Draws(posterior, state_of(prior), seed)

        def certificate_of(number: int, draw: Draw, outputs: Tensor) -> DrawnCertificate:
            terms = count_errors(outputs, labels), classes, draw.log_ratios
            return DrawnCertificate(delta, points, *terms, choices, draws, number, seed, posterior)

        def guess(number: int) -> float:
            assign(working, (draw := source[number]).weights)
            advance(1)
            return certificate_of(number, draw, outputs_of(rest, features)).bound

        with progress("Comparing draws", draws) as advance:
            best = min(range(draws), key=guess) if draws > 1 else 0
        # Only Q and that number pass from the working copy to the model that is certified.
        draw = source[best]
        model, outputs = drawn_model(prior, draw.weights, inputs)
    certificate = replace(certificate_of(best, draw, outputs), model_digest=digest_of(model))
    if certificate.advice:
        warnings.warn(certificate.advice, stacklevel=2)
    return cast(Module, model), certificate


@contextmanager
def plain_arithmetic(device: torch.device) -> Iterator[None]:
    """No autocast and no TF32, so that every device counts the same errors but for near-ties."""
    with default_modes(device), true_float32(device, ("conv", "rnn")):
        yield


def checked_sample(
    model: nn.Module, x: Any, y: Any, discrete: bool, batch_size: int
) -> tuple[Inputs, Tensor, int]:
    """The inputs, the labels and the number of classes."""
    x, y = gathered(x, y)
    inputs = Inputs(x, model, batch_size)
    check_points(len(inputs))
    check_sample(x, y, discrete)
    for _ in inputs.batches():  # so that a bad value is found before the training, not after it
        pass
    with torch.no_grad():
        classes = classifier.class_count(classifier.run(model, inputs[:8]))
    classifier.require_fixed_function(model, inputs)
    return inputs, torch.from_numpy(class_indices(y, len(inputs), classes)), classes


def drawn_model(
    prior: nn.Module, weights: Mapping[str, Tensor], inputs: Inputs
) -> tuple[nn.Module, Tensor]:
    """A fresh copy of the prior with these weights, and its outputs on the sample."""
    model = eval_copy(prior, "prior")
    assign(model, weights)
    return model, classifier.fixed_outputs(model, inputs, "Counting errors")


def _trainable_copy(prior: nn.Module) -> nn.Module:
    working = eval_copy(prior, "prior")
    for path, module in working.named_modules(prefix="prior"):
        if isinstance(module, torch.jit.ScriptModule) and not _is_frozen(module):
            raise ModelError(
                f"{path} is TorchScript, whose layers cannot be given noise. Pass the module that "
                "it was compiled from, or freeze it"
            )
        if isinstance(module, nn.Embedding | nn.EmbeddingBag):
            if module.max_norm is not None:
                raise ModelError(
                    f"{path} has a max_norm, which rewrites its weights as it meets the points. "
                    "Set max_norm=None, and normalise its outputs instead"
                )
            module.sparse = False  # this decides only the layout of its gradient
    return working


def _fit(
    model: nn.Module,
    rest: nn.Module,
    features: Inputs,
    labels: Tensor,
    schedule: Schedule,
    start: Mapping[str, Tensor] | None,
    union: float,
    seed: int,
) -> tuple[LayerPosterior, ...]:
    rng = np.random.default_rng(seed)
    generator = torch.Generator(features.device).manual_seed(int(rng.integers(2**62)))
    modules = {f"{path}.weight".lstrip("."): m for path, m in affine_modules(model).items()}
    padding, layers = padding_rows(model), []
    for names in trainable_layers(model):
        own, first = list[Tensor](map(model.get_parameter, names)), names[0]
        layers.append(NoisyLayer(names, own, modules.get(first), generator, padding.get(first)))
    with flushed_subnormals(), _recurrent_gradients(model):
        noisy = NoisyModel(rest, layers, features)
        training = Training(noisy, labels.to(features.device), schedule, rng)
        if start is not None:
            training.start_from(start)
        try:
            training.run(union)
        except CheckpointError:
            raise ModelError(
                "the prior uses activation checkpointing, which would run its layers again without "
                "their noise. Turn it off, and lower batch_size to save memory"
            ) from None
    return tuple(layer.posterior() for layer in layers)


@contextmanager
def _recurrent_gradients(model: nn.Module) -> Iterator[None]:
    """cuDNN has no gradient for a recurrent layer in eval mode."""
    before = torch.backends.cudnn.enabled
    if any(isinstance(module, nn.RNNBase) for module in model.modules()):
        torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


def _starting_weights(start: nn.Module, prior: nn.Module) -> dict[str, Tensor]:
    given, wanted = state_of(eval_copy(start, "start")), state_of(prior)
    refuse_shared_parameters(start, prior)
    trainable = [name for names in trainable_layers(prior) for name in names]
    for name in trainable:
        if name not in given or given[name].shape != wanted[name].shape:
            raise ModelError(f"start has no {name} of the prior's shape {[*wanted[name].shape]}")
        if not given[name].isfinite().all():
            raise ModelError(f"{name} of start has values that are not finite")
    if all(torch.equal(given[name].cpu(), wanted[name].cpu()) for name in trainable):
        raise ModelError(
            "start equals the prior, which must never have seen the sample. If it has not, leave "
            "start out. If it has, pass its initial weights as the prior, or bound it on other "
            "points with holdout_bound"
        )
    for path, module in prior.named_modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.track_running_stats:
            given |= _with_statistics_folded(path, module.eps, given, wanted)
    if other := classifier.first_difference(wanted, given | {n: wanted[n] for n in trainable}):
        warnings.warn(
            f"start differs from the prior in {other}, which is frozen or a buffer. The prior's "
            "values are kept, as those of start may have learned from the sample",
            stacklevel=3,
        )
    return {name: given[name].detach() for name in trainable}


def _with_statistics_folded(
    path: str, eps: float, start: Mapping[str, Tensor], prior: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """A BatchNorm's state with the prior's statistics, in which it computes what the start does."""
    roles = ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
    scale, shift, mean, variance, _ = names = [f"{path}.{role}".lstrip(".") for role in roles]
    if not {*names[2:]} <= start.keys():
        return {}
    folded = {name: prior[name] for name in names[2:]}
    own = {name: start[name].detach().cpu() for name in names if name in start}
    if all(torch.equal(own[name], prior[name].cpu()) for name in (mean, variance)):
        return folded
    if not all(name in prior and prior[name].requires_grad for name in (scale, shift)):
        raise ModelError(
            f"the BatchNorm {path} of start has learned other statistics than the prior's, and has "
            "no trainable scale and shift that could take them up. Unfreeze those, or keep the "
            "layer in eval mode while you train start"
        )
    slope = own[scale] / (own[variance] + eps).sqrt()
    folded[scale] = slope * (prior[variance].cpu() + eps).sqrt()
    folded[shift] = own[shift] + slope * (prior[mean].cpu() - own[mean])
    return folded


def without_front(model: nn.Module, inputs: Inputs) -> tuple[nn.Module, Inputs]:
    """The rest of the model, which shares its layers, and that part's inputs.

    They are `model` and `inputs` themselves if the model cannot be traced, has no frozen front, or
    has one whose outputs do not fit in memory. This only saves time: errors are counted on `model`.
    """
    if isinstance(inputs.x, dict):
        return model, inputs
    try:
        traced = tracing.trace(model, _is_frozen)
        if (cut := _last_frozen_cut(traced)) is None:
            return model, inputs
        front, rest = tracing.up_to(traced, cut), tracing.after(traced, cut)
        with torch.no_grad():
            features = run(front, inputs[:8])
            if not agree(run(model, inputs[:8]), run(rest, features.clone())):
                return model, inputs
    except ModelError:
        return model, inputs
    if len(inputs) * features[0].nbytes > free_memory(torch.device("cpu")) // 4:
        return model, inputs
    with progress("Running the frozen layers", len(inputs)) as advance:
        kept = Inputs(outputs_of(front, inputs, advance), model, inputs.batch_size)
    kept.dtype = None  # the front's own
    return rest, kept


def _is_frozen(module: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in module.parameters())


def _last_frozen_cut(traced: fx.GraphModule) -> fx.Node | None:
    """The last value before anything trainable that is all the later nodes need of the earlier."""
    trainable = {n for n, p in traced.named_parameters(remove_duplicate=False) if p.requires_grad}
    cut, done, needed = None, set[fx.Node](), set[fx.Node]()
    for node in traced.graph.nodes:
        is_trainable = (node.op == "get_attr" and node.target in trainable) or (
            node.op == "call_module" and not _is_frozen(traced.get_submodule(node.target))
        )
        if is_trainable or node.op == "output":
            break
        done.add(node)
        needed = {value for value in (*needed, node) if not done.issuperset(value.users)}
        if needed == {node} and node.op != "placeholder":
            cut = node
    return cut
