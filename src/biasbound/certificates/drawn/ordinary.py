"""Ordinary training, for the workflow's hold-out bounds and pretrained priors."""

import torch
from torch import Tensor, nn

from biasbound.certificates.classifier import eval_copy
from biasbound.certificates.drawn.adam import CosineAdam
from biasbound.support.torch_state import flushed_subnormals

_BATCH_SIZE = 250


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
