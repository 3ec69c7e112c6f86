"""The matrix product that dominates the solver, by whichever library is fastest here."""

import functools
import time
from collections.abc import Callable

import torch
from torch import Tensor

from biasbound.spaces.kernel.gram import spans

Product = Callable[[Tensor, Tensor, Tensor], None]  # (c, a, b): c -= a b'

# Libraries round differently, so a near tie must not flip from run to run.
_GAIN_TO_SWITCH = 1.25
# cuBLAS keeps one running sum for each entry. In float32 a long one swallows the small late terms
# of a Cholesky factor, always in the same direction, so long products are taken in pieces.
_COLUMNS_AT_ONCE = 1536


def _by_torch(c: Tensor, a: Tensor, b: Tensor) -> None:
    if c.dtype == torch.float64:
        c.addmm_(a, b.T, alpha=-1)
        return
    for part in spans(a.shape[1], _COLUMNS_AT_ONCE):
        c.addmm_(a[:, part], b[:, part].T, alpha=-1)


def _by_numpy(c: Tensor, a: Tensor, b: Tensor) -> None:
    total = c.numpy()
    total -= a.numpy() @ b.numpy().T


def _by_onednn(c: Tensor, a: Tensor, b: Tensor) -> None:
    for part in spans(a.shape[1], _COLUMNS_AT_ONCE):
        left, right = a[:, part].contiguous(), b[:, part].contiguous()
        c -= torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")


PRODUCTS: dict[str, Product] = {"torch": _by_torch, "numpy": _by_numpy, "onednn": _by_onednn}


@functools.cache
def fastest_cpu_product(dtype: torch.dtype) -> str:
    """Time each library for a moment. torch's MKL can run at half speed on AMD processors."""
    a, b, c = (torch.full((960, width), 0.5, dtype=dtype) for width in (1536, 1536, 960))
    seconds = {}
    for name, product in PRODUCTS.items():
        try:
            seconds[name] = min(_seconds(product, c, a, b) for _ in range(4))
        except (AttributeError, RuntimeError):  # no oneDNN in this build, or not for this dtype
            continue
    best = min(seconds, key=seconds.__getitem__)
    return best if seconds[best] * _GAIN_TO_SWITCH < seconds["torch"] else "torch"


def _seconds(product: Product, *matrices: Tensor) -> float:
    started = time.process_time()  # other programs disturb this less than the wall clock
    product(*matrices)
    return time.process_time() - started
