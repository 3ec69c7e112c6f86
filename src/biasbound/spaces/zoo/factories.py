"""Finds a model factory by name, and checks the model that it builds."""

import pkgutil
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from biasbound.spaces.network.data import TaskTensors
from biasbound.support.errors import BiasboundError, ModelError

Factory = Callable[[tuple[int, ...], int], nn.Module]


def import_named(name: str, role: str) -> Any:
    """What "module:function" names. `role` says what it is for, in an error."""
    if ":" not in name:
        raise ModelError(f"name a {role} as 'module:function', not {name!r}")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ModelError(
            f"cannot import the {role} {name!r}: {error}. "
            "Its module must be installed or on PYTHONPATH"
        ) from error


def find_factory(factory: Factory | str) -> Factory:
    """A callable as it is, or the one that "module:function" names."""
    found = import_named(factory, "model factory") if isinstance(factory, str) else factory
    if isinstance(found, nn.Module) or not callable(found):
        raise ModelError(
            "a model factory is a function (input_shape, outputs) -> torch.nn.Module that builds "
            f"a fresh model, not a {type(found).__name__}"
        )
    return found


def build_model(factory: Factory, data: TaskTensors) -> nn.Module:
    """A trial on two points finds a wrong shape before any training, and sizes lazy layers."""
    name = f"{factory.__module__}:{getattr(factory, '__qualname__', repr(factory))}"
    shape, points = tuple(data.x_train.shape[1:]), data.x_train[:2].clone()
    try:
        model = factory(shape, data.outputs)
        if not isinstance(model, nn.Module):
            raise ModelError(f"{name} must return a torch.nn.Module, not {type(model).__name__}")
        model.to(data.device).float().eval()
        with torch.no_grad():
            outputs = model(points)
    except (BiasboundError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise ModelError(
            f"the model of {name} fails on points of shape {shape}: {type(error).__name__}: {error}"
        ) from error
    wanted = (len(points), data.outputs)
    found = tuple(outputs.shape) if isinstance(outputs, torch.Tensor) else type(outputs).__name__
    if found != wanted:
        raise ModelError(f"the model of {name} must return a tensor of shape {wanted}, not {found}")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise ModelError(f"the model of {name} has no parameters to train")
    return model
