"""A model's trainable parameters, grouped into the matrices that each get one prior scale."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from biasbound.support.errors import ModelError

Names = tuple[str, ...]

_AFFINE = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


def trainable_layers(model: nn.Module) -> list[Names]:
    """A Linear layer's or convolution's weight with its bias, and every other parameter alone.

    This reads the model's structure and nothing else, so no sample can shape the prior through it.
    A tied parameter appears once.
    """
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad and p.numel()}
    if not trainable:
        raise ModelError(
            "no parameter of the prior has requires_grad=True, so nothing can be trained. For a "
            "finished model that never saw the points, use holdout_bound"
        )
    for name, parameter in trainable.items():
        if not parameter.is_floating_point() or parameter.layout != torch.strided:
            raise ModelError(f"{name} is not a dense tensor of real numbers; freeze it")
        if not parameter.isfinite().all():
            raise ModelError(f"{name} has values that are not finite")
    layers = []
    for path in affine_modules(model):
        names = (f"{path}.{role}".lstrip(".") for role in ("weight", "bias"))
        layers.append(tuple(name for name in names if trainable.pop(name, None) is not None))
    return layers + [(name,) for name in trainable]


def affine_modules(model: nn.Module) -> dict[str, nn.Module]:
    """By path: those that run torch's own forward on a trainable weight, and tie no parameter."""
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(False))
    found = {}
    for path, module in model.named_modules():
        own = dict(module.named_parameters(recurse=False))
        is_plain = "forward" not in vars(module) and any(
            isinstance(module, kind) and type(module).forward is kind.forward for kind in _AFFINE
        )
        is_untied = all(owners[id(parameter)] == 1 for parameter in own.values())
        weight = own.get("weight", torch.empty(0))
        if is_plain and is_untied and weight.requires_grad and weight.numel():
            found[path] = module
    return found


def as_matrix(tensors: Sequence[Tensor]) -> Tensor:
    """One row for each output. A bias is the weight of one more input, which is always 1."""
    rows = len(torch.atleast_1d(tensors[0]))
    return torch.cat([tensor.detach().reshape(rows, -1) for tensor in tensors], 1)


def from_matrix(matrix: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """The inverse of `as_matrix`, rounded to the types of `like`."""
    parts = matrix.split([tensor.numel() // len(matrix) for tensor in like], 1)
    return [part.reshape(t.shape).to(t.dtype) for part, t in zip(parts, like, strict=True)]


@torch.no_grad()
def assign(model: nn.Module, values: Mapping[str, Tensor]) -> None:
    for name, value in values.items():
        model.get_parameter(name).copy_(value)
