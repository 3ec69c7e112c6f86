"""The CPU's fast path: sparse.c, compiled for this processor when it is first needed."""

import ctypes
import os
import shlex
import subprocess
import tempfile
import warnings
import weakref
from ctypes import c_double, c_int, c_int64, c_void_p
from functools import cache
from itertools import pairwise
from pathlib import Path

import torch

from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.recipe import BETA1, BETA2, EPSILON, Layers, Recipe
from biasbound.support.errors import ResourceError

_FLAGS = ("-O3", "-std=gnu11", "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC")
# GCC would otherwise split the fused multiply-adds on AMD's processors.
_TUNINGS = (("-march=native", "--param=avoid-fma-max-bits=0"), ("-march=native",), ())
_SIGNATURES = {
    "create": (c_void_p, [c_int, c_void_p, c_int, c_int64, *[c_double] * 4]),
    "destroy": (None, [c_void_p]),
    "exchange": (None, [c_void_p, c_int, c_void_p, c_void_p, c_int]),
    "products": (c_double, [c_void_p]),
    "train": (None, [*[c_void_p] * 4, c_int64]),
}


def load_kernel() -> ctypes.CDLL | None:
    """None, with a warning, where the compiler ($CC, or cc) is missing or fails."""
    return _load_with(os.environ.get("CC") or "cc")


@cache
def _load_with(compiler: str) -> ctypes.CDLL | None:
    for tuning in _TUNINGS:
        try:
            return compile_kernel([*shlex.split(compiler), *tuning])
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            reason = (getattr(error, "stderr", None) or str(error)).strip()[-200:]
    warnings.warn(
        f"the network sampler's C kernel could not be built ({reason}), so training takes a "
        "slower path. Install gcc or clang, or name a compiler in CC",
        stacklevel=2,
    )
    return None


def compile_kernel(command: list[str]) -> ctypes.CDLL:
    """Built afresh in each process: a cached build could reach a node that cannot run it."""
    with tempfile.TemporaryDirectory(prefix="biasbound-", ignore_cleanup_errors=True) as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder) / "sparse.so"
        arguments = [*command, *_FLAGS, str(source), "-o", str(built), "-lm"]
        subprocess.run(arguments, check=True, capture_output=True, text=True, timeout=300)
        kernel = ctypes.CDLL(str(built))
    for name, (result, parameters) in _SIGNATURES.items():
        function = getattr(kernel, name)
        function.restype, function.argtypes = result, parameters
    return kernel


class SparseTrainer:
    def __init__(
        self, recipe: Recipe, data: TaskTensors, layers: Layers, kernel: ctypes.CDLL
    ) -> None:
        self.data, self.kernel = data, kernel
        self.batch_size = min(recipe.batch_size, data.n_train)
        self.sizes = recipe.sizes(data.features, data.outputs)
        targets = data.y_train.argmax(dim=1) if data.classification else data.y_train[:, 0]
        self.ranks = targets.argsort(stable=True).argsort()
        sizes = (ctypes.c_int32 * len(self.sizes))(*self.sizes)
        adam = recipe.learning_rate, BETA1, BETA2, EPSILON
        self.network = kernel.create(len(layers), sizes, self.batch_size, data.n_train, *adam)
        if not self.network:
            raise ResourceError("no memory is left for a network: reduce width, depth or workers")
        # Not at exit, when a worker may still be inside the kernel.
        weakref.finalize(self, kernel.destroy, self.network).atexit = False
        self._exchange(layers, outwards=False)

    def train(self, points: torch.Tensor) -> None:
        # Order within a batch changes only rounding. Points with like targets fire much the same
        # units, and the kernel pays for each unit that any of a few neighbours fires.
        batches = torch.arange(len(points)) // self.batch_size
        points = points[(batches * self.data.n_train + self.ranks[points]).argsort()]
        x, y = self.data.x_train, self.data.y_train
        self.kernel.train(self.network, x.data_ptr(), y.data_ptr(), points.data_ptr(), len(points))

    def layers(self) -> Layers:
        empty = self.data.x_train.new_empty
        layers = [(empty(n, m), empty(n)) for m, n in pairwise(self.sizes)]
        self._exchange(layers, outwards=True)
        return layers

    def multiply_adds(self) -> float:
        """How many the matrix products have carried out so far."""
        return self.kernel.products(self.network)

    def _exchange(self, layers: Layers, *, outwards: bool) -> None:
        for index, (weight, bias) in enumerate(layers):
            self.kernel.exchange(self.network, index, weight.data_ptr(), bias.data_ptr(), outwards)
