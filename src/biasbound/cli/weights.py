"""A fully connected network from its saved weights: safetensors, or a weights-only state dict."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from biasbound.certificates.network import ReluNetwork
from biasbound.support.errors import ModelError, SettingError
from biasbound.tasks.files import limits
from biasbound.tasks.files.columns import listed

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_PARAMETER = re.compile(r"(?:(?P<layer>.+)\.)?(?P<role>weight|bias)")
_HOW_TO_SAVE = (
    "Save the weights alone: torch.save(model.state_dict(), file), or "
    "safetensors.torch.save_model(model, file)"
)

Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class SavedNetwork:
    network: ReluNetwork
    layers: list[str]
    notes: list[str]


def read_network(path: Path, order: Sequence[str] | None = None) -> SavedNetwork:
    """`order` names the layers from input to output; without it, their numbers order them."""
    stored, notes = read_state(path)
    weights, biases = _parameters(stored, path)
    layers = _by_number(weights, path) if order is None else _as_given(weights, order, path)
    for earlier, later in pairwise(layers):
        if weights[earlier].shape[0] != weights[later].shape[1]:
            raise ModelError(
                f"{path}: layer {earlier!r} has {weights[earlier].shape[0]} outputs, but the next, "
                f"{later!r}, takes {weights[later].shape[1]} inputs. Weights must have the shape "
                "(outputs, inputs); for another order of layers, pass --layers"
            )
    network = ReluNetwork([weights[name] for name in layers], [biases.get(name) for name in layers])
    return SavedNetwork(network, layers, notes)


def read_state(path: Path) -> tuple[Mapping[Any, Any], list[str]]:
    """The state dict of any model, and notes on how it was found."""
    return _unwrap(_load(path), path)


def _load(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    limits.check_size(path.stat().st_size, limits.WEIGHTS_BYTES, str(path))
    with path.open("rb") as file:
        start = file.read(9)
    if start[4:] == b"\0\0\0\0{":  # the length of a JSON header, and its first character
        try:
            return safetensors.torch.load_file(path)
        except safetensors.SafetensorError as error:
            raise ModelError(f"{path} is a damaged safetensors file: {error}") from None
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # they advise turning the safe loader off
            return torch.load(file, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception:  # torch reports a foreign file by a dozen unrelated exception types
        raise ModelError(
            f"{path} is neither safetensors nor a state dict that PyTorch can load without "
            f"running code: it may be damaged, or hold a whole pickled model. {_HOW_TO_SAVE}"
        ) from None


def _unwrap(stored: Any, path: Path) -> tuple[Mapping[Any, Any], list[str]]:
    """A training checkpoint keeps the state dict beside the optimiser and the epoch."""
    if not isinstance(stored, Mapping) or not stored:
        raise ModelError(f"{path} holds no named tensors. {_HOW_TO_SAVE}")
    inner = [key for key in _CHECKPOINT_KEYS if isinstance(stored.get(key), Mapping)]
    if len(inner) != 1:
        return stored, []
    others = [key for key in stored if key != inner[0]]
    unused = f", and {listed(others)} were not used" if others else ""
    return stored[inner[0]], [f"{path}: the weights are those under {inner[0]!r}{unused}."]


def _parameters(stored: Mapping[Any, Any], path: Path) -> tuple[Tensors, Tensors]:
    found: dict[str, dict[str, torch.Tensor]] = {"weight": {}, "bias": {}}
    leftover = []
    for name, tensor in stored.items():
        match = _PARAMETER.fullmatch(str(name))
        dimensions = 2 if match and match["role"] == "weight" else 1
        if match and isinstance(tensor, torch.Tensor) and tensor.ndim == dimensions:
            found[match["role"]][match["layer"] or ""] = _checked(tensor, f"{path}, {name}")
        else:
            leftover.append(f"{name} {list(tensor.shape)}" if hasattr(tensor, "shape") else name)
    weights, biases = found["weight"], found["bias"]
    leftover += [
        f"{layer}.bias {list(bias.shape)}"
        for layer, bias in biases.items()
        if layer not in weights or len(bias) != len(weights[layer])
    ]
    if leftover or not weights:
        raise ModelError(
            f"{path} has entries that belong to no fully connected layer: {listed(leftover)}. "
            "Without them it would be another network. Only NAME.weight matrices and NAME.bias "
            "vectors say what they compute. For BatchNorm or a frozen front, pass --model"
        )
    return weights, biases


def _checked(tensor: torch.Tensor, name: str) -> torch.Tensor:
    if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.is_meta:
        raise ModelError(f"{name} is not a dense tensor of floats; it has {tensor.dtype}")
    limits.check_memory(8 * tensor.numel(), name)
    tensor = tensor.detach().double()
    if not tensor.isfinite().all():
        raise ModelError(f"{name} has values that are not finite; did training diverge?")
    return tensor


def _by_number(weights: Tensors, path: Path) -> list[str]:
    """By value, so that 10 follows 2. Files are no guide: safetensors sorts its names as text."""
    numbers = {name: [int(digits) for digits in re.findall(r"\d+", name)] for name in weights}
    patterns = {re.sub(r"\d+", "#", name) for name in weights}
    if len(patterns) > 1 or len({tuple(key) for key in numbers.values()}) < len(weights):
        shapes = [f"{name} ({w.shape[1]} -> {w.shape[0]})" for name, w in weights.items()]
        raise ModelError(
            f"{path}: the names {listed(shapes)} do not say in which order the layers run. List "
            "them from input to output, with --layers A,B,C"
        )
    return sorted(weights, key=numbers.__getitem__)


def _as_given(weights: Tensors, order: Sequence[str], path: Path) -> list[str]:
    if sorted(order) != sorted(weights):
        raise SettingError(f"--layers must name each layer of {path} once: {listed(list(weights))}")
    return list(order)
