"""Any torch module as a classifier: running it on a sample a batch at a time, and its errors."""

import copy
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from biasbound.certificates.network import class_gaps
from biasbound.support.checks import as_array, finite_array
from biasbound.support.errors import DataError, ModelError
from biasbound.support.progress import progress

Rows = slice | np.ndarray

_PROBED_POINTS = 32


class Inputs:
    """Points that stay where they are, in memory or in a memory-mapped file, until asked for.

    Floats are given the model's type. Integers, such as tokens, stay as they are.
    """

    def __init__(self, x: Any, model: nn.Module, batch_size: int) -> None:
        self.x = x.detach() if isinstance(x, Tensor) else as_array(x, "x")
        if self.x.ndim == 0 or len(self.x) == 0:
            raise DataError(f"x has the shape {tuple(self.x.shape)}; it needs a row for each point")
        tensors = [t for t in chain(model.parameters(), model.buffers()) if t.is_floating_point()]
        self.dtype = tensors[0].dtype if tensors else None
        self.device = device_of(model)
        self.batch_size = batch_size

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Rows) -> Tensor:
        """A copy, which an in-place layer is free to change."""
        batch = self.x[rows]
        if not isinstance(batch, Tensor):
            batch = torch.from_numpy(np.array(_numbers(batch), order="C"))
        dtype = self.dtype if batch.is_floating_point() else None
        return batch.to(self.device, dtype, copy=True)

    def batches(self) -> Iterator[Tensor]:
        """All the points in order, checked."""
        for start in range(0, len(self), self.batch_size):
            batch = self[start : start + self.batch_size]
            if not batch.isfinite().all():
                row = start + int((~batch.isfinite()).nonzero()[0, 0])
                raise DataError(f"x[{row}] has a value that is not finite as {batch.dtype}")
            yield batch


def device_of(model: nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers()), torch.empty(0)).device


def eval_copy(model: nn.Module, role: str = "model") -> nn.Module:
    """A deep copy in eval mode, which shares nothing with `model`."""
    if not isinstance(model, nn.Module):
        raise ModelError(f"the {role} must be a torch.nn.Module, not a {type(model).__name__}")
    for name, tensor in state_of(model).items():
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise ModelError(
                f"{name} of the {role} has no values yet. Build it on a real device, and run a "
                "lazy module once on zeros, not on the sample"
            )
    try:
        return copy.deepcopy(model).eval()
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"copy.deepcopy cannot copy the {role}: {error}") from None


def state_of(model: nn.Module) -> dict[str, Tensor]:
    """Every parameter and buffer once, with the buffers that a state dict leaves out."""
    return dict(chain(model.named_parameters(), model.named_buffers()))


def first_difference(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> str | None:
    """The name of a tensor that the two states do not have in common, if there is one."""
    for name in {**first, **second}:
        if name not in first or name not in second:
            return name
        a, b = first[name].detach().cpu(), second[name].detach().cpu()
        if (a.shape, a.dtype) != (b.shape, b.dtype) or not ((a == b) | (a != a) & (b != b)).all():
            return name
    return None


def run(model: Callable[[Tensor], Any], batch: Tensor) -> Tensor:
    """The model's tensor for a batch. A Hugging Face output gives its `logits`."""
    try:
        outputs = model(batch)
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, TypeError, IndexError, ValueError, AssertionError) as error:
        raise ModelError(
            f"the model fails on a batch of x, of shape {tuple(batch.shape)} and type "
            f"{batch.dtype}: {error}"
        ) from error
    outputs = getattr(outputs, "logits", outputs)
    if not isinstance(outputs, Tensor) or outputs.shape[:1] != batch.shape[:1]:
        found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ModelError(f"the model gives {found} for {len(batch)} points, not a row for each")
    return outputs


@torch.no_grad()
def outputs_of(
    model: nn.Module, inputs: Inputs, advance: Callable[[float], None] = lambda _: None
) -> Tensor:
    """The model's outputs for every point, on the CPU."""
    outputs, done = None, 0
    for batch in inputs.batches():
        values = run(model, batch)
        if outputs is None:
            outputs = torch.empty(len(inputs), *values.shape[1:], dtype=values.dtype)
        outputs[done : done + len(batch)] = values
        done += len(batch)
        advance(len(batch))
    assert outputs is not None
    return outputs


def class_count(outputs: Tensor) -> int:
    if outputs.ndim != 2 or outputs.shape[1] < 2:
        raise ModelError(
            f"the model's output for a point has the shape {tuple(outputs.shape[1:])}, and a "
            "classifier needs one score for each class. For a single logit z, return (-z, z)"
        )
    return outputs.shape[1]


def margins(outputs: Tensor, labels: Tensor) -> Tensor:
    """The true class's score minus the largest other. NaN becomes minus infinity."""
    gaps = class_gaps(outputs.double(), labels.to(outputs.device))
    return gaps.masked_fill(gaps.isnan(), -torch.inf).amin(1)


def count_errors(outputs: Tensor, labels: Tensor) -> int:
    """A tie is an error, and so is a score that is not a number."""
    return int((margins(outputs, labels) <= 0).sum())


def agree(first: Tensor, second: Tensor) -> bool:
    """Whether two results are the same, up to the rounding of the coarser one."""
    if first.shape != second.shape or not first.is_floating_point():
        return torch.equal(first, second)
    precision = max(torch.finfo(values.dtype).eps for values in (first, second)) ** 0.5
    size = float(first.nan_to_num(0, 0, 0).abs().max())
    first, second = first.double(), second.double()
    if not torch.allclose(first, second, 0, precision * size, equal_nan=True):
        return False
    if first.ndim != 2 or first.shape[1] < 2:
        return True
    # One huge value, such as a masked logit, must not hide a change in the two that decide.
    leaders, places = first.topk(2)
    typical = (leaders[:, 0] - leaders[:, 1]).nanmedian()
    changes = (second.gather(1, places) - leaders).abs().sum(1)
    changes += second.amax(1) - second.gather(1, places).amax(1)
    return not (changes > precision * (leaders.abs().sum(1) + typical)).any()


@torch.no_grad()
def fixed_outputs(model: nn.Module, inputs: Inputs, label: str) -> Tensor:
    """`outputs_of` a copy in eval mode, refusing a model that is seen to learn as it runs."""
    tested = eval_copy(model).to(inputs.device)
    with progress(label, len(inputs)) as advance:
        outputs = outputs_of(tested, inputs, advance)
    require_fixed_function(tested, inputs)
    if name := first_difference(state_of(model), state_of(tested)):
        raise ModelError(
            f"running the model in eval mode changed its {name}, which thereby learned from the "
            "points at no cost in the bound. Freeze it, as by turning off an observer or max_norm"
        )
    fresh = eval_copy(model).to(inputs.device)
    rows = np.arange(min(_PROBED_POINTS, len(inputs)))
    run(fresh, inputs[np.full_like(rows, len(inputs) - 1)])
    if not all(agree(outputs[rows], run(each, inputs[rows]).cpu()) for each in (fresh, tested)):
        raise ModelError(
            "the model's output for a point depends on the points that it has met before, so it "
            "is not one fixed classifier"
        )
    return outputs


@torch.no_grad()
def require_fixed_function(model: nn.Module, inputs: Inputs) -> None:
    """Refuse a model whose output for a point depends on chance, on other points or on the past.

    This tries a few points, so it finds accidents and proves nothing.
    """
    rows = np.arange(min(_PROBED_POINTS, len(inputs)))
    first = run(model, inputs[rows]).clone()
    if not agree(first, run(model, inputs[rows])):
        raise ModelError(
            "the model gives different outputs for the same points, so it is not one fixed "
            "classifier. Turn off what is random or keeps learning in eval mode, such as "
            "dropout called with training=True"
        )
    # The same size of batch, so that the same kernels run.
    batches = (np.full_like(rows, rows[0]), np.full_like(rows, rows[-1]), rows[::-1].copy())
    if not all(agree(first[others], run(model, inputs[others])) for others in batches):
        raise ModelError(
            "the model's output for a point depends on the other points of its batch, so it is "
            "not one fixed classifier. Look for BatchNorm with track_running_stats=False, a mean "
            "over the batch, or a sequence layer without batch_first=True"
        )


def _numbers(batch: np.ndarray) -> np.ndarray:
    return batch if batch.dtype.kind in "biuf" else finite_array(batch, "x")
