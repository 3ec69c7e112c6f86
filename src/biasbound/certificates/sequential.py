"""Reading a `torch.nn.Sequential` as affine layers with a ReLU between each two."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from biasbound.support.errors import ModelError

Layer = tuple[Tensor, Tensor | None]

_KINDS = (nn.Sequential, nn.Linear, nn.ReLU, nn.Flatten)
_SUPPORTED = "a ReluNetwork is read from a torch.nn.Sequential of Linear, ReLU and Flatten only"


def read_layers(model: nn.Module, *, zeroed: bool = False) -> list[Layer]:
    """Layers that compute exactly what `model` does, or would with all its parameters `zeroed`.

    A ReLU at either end gains an identity layer. Two Linear layers in a row are joined through
    h = relu(h) - relu(-h), since their product would be rounded.
    """
    if type(model) is not nn.Sequential:
        raise ModelError(f"the model is a {_name(model)}; {_SUPPORTED}, and no subclass")
    layers: list[Layer] = []
    rectified = False
    for place, module in _leaves(model, "model"):
        if not isinstance(module, nn.Linear):
            rectified |= isinstance(module, nn.ReLU)
            continue
        weight, bias = _parameters(module, place, zeroed)
        if layers and weight.shape[1] != len(layers[-1][0]):
            raise ModelError(
                f"{place} takes {weight.shape[1]} inputs, but the Linear layer before it gives "
                f"{len(layers[-1][0])}"
            )
        if rectified and not layers:
            layers.append(_identity(weight.shape[1]))
        elif layers and not rectified:
            before, shift = layers[-1]
            layers[-1] = (_mirror(before, 0), None if shift is None else _mirror(shift, 0))
            weight = _mirror(weight, 1)
        layers.append((weight, bias))
        rectified = False
    if not layers:
        raise ModelError("the model has no Linear layer")
    return [*layers, _identity(len(layers[-1][0]))] if rectified else layers


def is_plain_sequential(model: nn.Module) -> bool:
    """Whether it has only the kinds of layers that `read_layers` takes."""
    return type(model) is nn.Sequential and all(type(each) in _KINDS for each in model.modules())


def linear_layer(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    """With copies of these parameters."""
    linear = nn.Linear(weight.shape[1], len(weight), bias is not None, device="meta")
    linear.weight = nn.Parameter(weight.clone())
    if bias is not None:
        linear.bias = nn.Parameter(bias.clone())
    return linear


def refuse_shared_parameters(model: nn.Module, prior: nn.Module) -> None:
    """Training the model would have moved such a prior with it, and hidden the distance."""
    own = [*model.parameters(), *model.buffers()]
    storages = {tensor.untyped_storage().data_ptr() for tensor in own if tensor.numel()}
    for name, tensor in [*prior.named_parameters(), *prior.named_buffers()]:
        if tensor.untyped_storage().data_ptr() in storages:
            raise ModelError(
                f"the prior shares its parameter {name} with the model, so training has changed "
                "both. Take prior = copy.deepcopy(model) before training on the sample. If the "
                "model never saw the sample, pass such a copy all the same"
            )


def refuse_hooks(module: nn.Module, place: str) -> None:
    if torch_module._global_forward_hooks or torch_module._global_forward_pre_hooks:
        raise ModelError("a global forward hook is registered and may change any layer: remove it")
    if module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module):
        raise ModelError(
            f"{place} ({_name(module)}) has a forward hook or a replaced forward method, which "
            "may change what it computes: remove it"
        )


def read_tensor(values: Tensor, place: str) -> Tensor:
    """In float64, on the CPU."""
    is_plain = type(values) in (Tensor, nn.Parameter) and values.layout == torch.strided
    if not is_plain or values.is_meta or not values.is_floating_point():
        raise ModelError(
            f"{place} holds a {_name(values)} of {values.dtype} on {values.device}; its "
            "parameters must be plain, dense tensors of real floating-point numbers"
        )
    return values.detach().to("cpu", torch.float64)


def _leaves(module: nn.Module, place: str) -> Iterator[tuple[str, nn.Module]]:
    if type(module) not in _KINDS:
        raise ModelError(f"{place} is a {_name(module)}; {_SUPPORTED}, and no subclass")
    refuse_hooks(module, place)
    if isinstance(module, nn.Flatten) and (module.start_dim, module.end_dim) != (1, -1):
        raise ModelError(f"{place} is {module}; only Flatten(1, -1) is supported")
    if isinstance(module, nn.Sequential):
        for index, child in enumerate(module):  # children() would skip a module used twice
            yield from _leaves(child, f"{place}[{index}]")
    else:
        yield place, module


def _parameters(module: nn.Linear, place: str, zeroed: bool) -> Layer:
    def read(values: Tensor) -> Tensor:
        values = read_tensor(values, place)
        return torch.zeros_like(values) if zeroed else values

    return read(module.weight), None if module.bias is None else read(module.bias)


def _identity(width: int) -> Layer:
    return torch.eye(width, dtype=torch.float64), None


def _mirror(values: Tensor, axis: int) -> Tensor:
    return torch.cat([values, -values], axis)


def _name(value: object) -> str:
    return type(value).__name__
