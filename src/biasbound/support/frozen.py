"""Calling a user's model without training it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook


@contextmanager
def frozen(model: Any) -> Iterator[None]:
    """No gradients, and evaluation mode, which is undone afterwards.

    It covers a module, a method of one such as timm's `forward_features`, and the modules that a
    function calls. In training mode, BatchNorm would learn from the points that it is shown.
    """
    modes: dict[nn.Module, bool] = {}

    def freeze(module: nn.Module, *_: Any) -> None:
        if module not in modes:
            modes.update({each: each.training for each in module.modules() if each not in modes})
            module.eval()

    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        if (owner := owning_module(model)) is not None:
            freeze(owner)
        else:
            stack.enter_context(register_module_forward_pre_hook(freeze))
        try:
            yield
        finally:
            for module, training in modes.items():
                module.training = training


def owning_module(model: Any) -> nn.Module | None:
    """The module that `model` is, or is a method of."""
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, nn.Module) else None
