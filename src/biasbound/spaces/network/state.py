"""Shields training from the caller's torch settings, and those settings from training."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def true_float32(device: torch.device, operations: tuple[str, ...] = ("matmul",)) -> Iterator[None]:
    """Float32 products with all their digits: no TF32. The flags are global, and are put back."""
    backends: Any = torch.backends
    with ExitStack() as restore:
        for operation in operations:
            on_gpu = backends.cuda if operation == "matmul" else backends.cudnn
            flag = getattr(on_gpu if device.type == "cuda" else backends.mkldnn, operation)
            # cudnn.rnn is also the name of a submodule, which may hide the flag once imported.
            if getattr(flag, "fp32_precision", "none") not in ("none", "ieee"):
                restore.callback(setattr, flag, "fp32_precision", flag.fp32_precision)
                flag.fp32_precision = "ieee"
        yield


@contextmanager
def default_modes(device: torch.device) -> Iterator[None]:
    """Autograd on, autocast off and `device` current, whatever block the caller is in."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        torch.cuda.device(device if device.type == "cuda" else -1),
        true_float32(device),
    ):
        yield


@contextmanager
def seeded_globally(seed: int, device: torch.device) -> Iterator[None]:
    """For code that draws from torch's global generators, such as layers' initialisers."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed every GPU
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def thread_count(threads: int) -> Iterator[None]:
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(callers_threads)
