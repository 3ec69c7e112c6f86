"""Finds a model factory by name, and checks the model that it builds."""

import pkgutil
from collections.abc import Callable

import torch
from torch import nn

from biasbound.spaces.network.data import TaskTensors
from biasbound.support.errors import BiasboundError, ModelError

Factory = Callable[[tuple[int, ...], int], nn.Module]


def find_factory(factory: Factory | str) -> Factory:
    """A callable as it is, or the one that "module:function" names."""
    found: object = factory
    if isinstance(factory, str):
        if ":" not in factory:
            raise ModelError(f"name a model factory as 'module:function', not {factory!r}")
        try:
            found = pkgutil.resolve_name(factory)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise ModelError(
                f"cannot import the model factory {factory!r}: {error}. "
                "Its module must be installed or on PYTHONPATH"
            ) from error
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
