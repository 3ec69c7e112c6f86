"""Memory and work of the solvers, from sizes alone. Needs neither torch nor NumPy."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence

BYTES = {"float32": 4, "float64": 8}
SPARSE_SHARE = 0.02  # of its entries, up to which Algorithm 1 keeps a kernel matrix sparse
PACKED_BLOCK = 256  # the screened solver packs small components into blocks of up to this size

Sizes = Sequence[tuple[int, int]]  # training and test points of each block


def exact_memory(
    n_train: int,
    n_test: int,
    features: int,
    outputs: int = 1,
    *,
    precision: str = "float64",
    largest_block: float = 1.0,
    gpu: bool = False,
) -> int:
    """Peak bytes that `KernelSpace` takes on its device, beyond the task and the libraries.

    Args:
        n_train, n_test, features, outputs: The task's sizes.
        precision: "float32" or "float64".
        largest_block: The share of the points that stay linked after screening: 1 for the dense
            solver, about 0.22 for MNIST at bandwidth 1, and 0 for the least that any solver needs.
        gpu: Whether the device is a GPU, which works in larger tiles.
    """
    train, test = round(largest_block * n_train), round(largest_block * n_test)
    rest = n_train + n_test - train - test
    packed = [(PACKED_BLOCK, 0)] * (rest // PACKED_BLOCK)
    return blocks_memory(
        [(train, test), (rest % PACKED_BLOCK, 0), *packed], features, outputs, precision, gpu
    )


def descent_memory(
    n_train: int,
    n_test: int,
    features: int,
    outputs: int = 1,
    *,
    batch_size: int = 128,
    precision: str = "float32",
    cached: bool = False,
    sparse: bool = False,
    block: int | None = None,
    laws: int = 1,
    gpu: bool = False,
) -> int:
    """Peak bytes of `DescentSolver` on its device.

    Args:
        n_train, n_test, features, outputs: The task's sizes.
        precision: "float32" or "float64".
        batch_size: Training points in a step.
        cached: Whether the whole kernel matrix is kept.
        sparse: Whether it is kept as a sparse matrix instead.
        block: Test points in a block, when it runs in blocks: 1 for the least that it needs.
        laws: How many epochs' laws are asked for. Between blocks, each holds a matrix.
        gpu: Whether the device is a GPU, which leaves those matrices in main memory.
    """
    # Weights, targets, gradients, and Adam's two moments.
    state = 5 * n_train * ((block or n_test) + outputs)
    rows = n_train * (2 * min(batch_size, n_train) + (n_train if cached else 0))
    tiles = 6 * min(n_train + n_test, 2048) ** 2
    points = 8 * ((n_train + n_test + min(n_train, 4096)) * features + tiles)
    # A value and an index for each entry, in the matrix and in the halves that it is made of.
    steps = BYTES[precision] * (state + rows) + sparse * math.ceil(24 * SPARSE_SHARE * n_train**2)
    if block is None:
        return points + steps + 8 * 5 * n_test**2
    steps += 8 * (min(n_train, 2048) + n_test) * (block + outputs)  # to predict, in float64
    held = 0 if gpu else 8 * laws * (n_test + 2) * (n_test + outputs)
    # The laws are made when the last block's weights are gone.
    return points + held + max(steps, 8 * (6 if gpu else 4) * n_test**2)


def descent_block(n_test: int, budget: float, memory: Callable[..., int]) -> int:
    """Test points in each of the fewest even blocks that fit, given `memory(block=...)`; or 0."""
    most = bisect_right(range(1, n_test + 1), budget, key=lambda block: memory(block=block))
    return most and math.ceil(n_test / math.ceil(n_test / most))


def blocks_memory(sizes: Sizes, features: int, outputs: int, precision: str, gpu: bool) -> int:
    points = sum(map(sum, sizes))
    tile = tile_size(max(train for train, _ in sizes), gpu)
    factors = sum(train * (train + min(train, tile)) // 2 + train * test for train, test in sizes)
    # Each block keeps two matrices for its eigenvectors; finding them takes as much again.
    squares = [test**2 for _, test in sizes]
    spectra = 2 * sum(squares) + (3 if gpu else 2) * max(squares)
    columns = 2 * features + 8 * outputs + 3 * 15 * (min(outputs, 16) + 2)  # the last is the audit
    tiles = 6 * min(points, 4096 if gpu else max(tile, 1024)) ** 2
    return BYTES[precision] * factors + 8 * (spectra + points * columns + tiles)


def operations(sizes: Sizes, features: int) -> float:
    """Floating-point operations to factor the blocks and form their covariances."""
    return sum(
        train**3 / 3 + train * test * (train + test) + (train + test) ** 2 * features
        for train, test in sizes
    )


def tile_size(n_train: int, gpu: bool) -> int:
    """Rows in a panel. Taller panels multiply faster, but waste more beside the diagonal."""
    if gpu:
        return 4096 if n_train > 16_384 else 1024
    return min(1920, max(480, n_train // 16 // 96 * 96))
