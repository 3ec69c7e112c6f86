"""Carry out one strategy: factor its blocks once, then make a law for each training-set size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from biasbound.laws.kernel_law import SolvedLaw
from biasbound.spaces.kernel.audit import audit
from biasbound.spaces.kernel.cautions import cautions
from biasbound.spaces.kernel.cholesky import Arithmetic
from biasbound.spaces.kernel.cost import operations, tile_size
from biasbound.spaces.kernel.duplicates import DistinctPoints, Problem
from biasbound.spaces.kernel.gram import Gram
from biasbound.spaces.kernel.posterior import Block, Posterior
from biasbound.spaces.kernel.products import PRODUCTS, fastest_cpu_product
from biasbound.spaces.kernel.strategies import Strategy, block_sizes
from biasbound.support.progress import progress

_JITTERS = {
    "float32": [0.0, *(10.0**power for power in range(-5, 0))],
    "float64": [0.0, *(10.0**power for power in range(-12, -3))],
}
# Timing the libraries takes a second, which only this much work repays.
_OPERATIONS_TO_PROBE = 1e12


def solve(
    strategy: Strategy,
    gram: Gram,
    points: DistinctPoints,
    sizes: Sequence[int],
    settings: dict[str, Any],
) -> list[SolvedLaw]:
    """`settings` are the space's kernel, bandwidth and noise."""
    counts, dtype = block_sizes(strategy.blocks, points.n_train), getattr(torch, strategy.precision)
    work = operations(counts, gram.x.shape[1])
    probe = not gram.x.is_cuda and work > _OPERATIONS_TO_PROBE
    product = fastest_cpu_product(dtype) if probe else "torch"
    tile = tile_size(max(train for train, _ in counts), gram.x.is_cuda)
    jitters = _JITTERS[strategy.precision] if strategy.may_jitter else [0.0]
    details = settings | {
        "method": "dense" if strategy.threshold is None else "screened",
        "precision": strategy.precision,
        "device": gram.x.device.type,
        "product": product,
        "threshold": strategy.threshold,
        "blocks": len(counts),
        "largest_block": max(map(sum, counts)),
    }
    work += sum(train * test**2 for train, test in counts) * (sum(sizes) / max(sizes) - 1)
    with progress(f"Kernel space ({details['method']}, {strategy.precision})", work) as advance:
        arithmetic = Arithmetic(dtype, tile, PRODUCTS[product], advance)
        noise = settings["noise"]
        blocks = [
            Block(gram, r, points.n_train, noise, jitters, arithmetic) for r in strategy.blocks
        ]
        return [_law(gram, blocks, points.problem(size), details) for size in sizes]


def _law(gram: Gram, blocks: list[Block], problem: Problem, details: dict[str, Any]) -> SolvedLaw:
    posteriors = [Posterior(block, problem) for block in blocks]
    found = torch.cat([part.eigenvalues for part in posteriors]).cpu().numpy()
    residuals = torch.cat([part.residuals for part in posteriors]).cpu().numpy()
    # Equal points leave directions without variance. The last of them takes the fixed error.
    eigenvalues, squared = np.zeros((2, problem.n_test))
    eigenvalues[: len(found)], squared[: len(found)] = found, np.square(residuals).sum(axis=1)
    squared[-1] += problem.fixed_error
    dropped = details["threshold"] if len(blocks) > 1 else 0.0
    error = audit(gram, posteriors, problem, details["noise"], dropped)
    misses = torch.cat([part.block.jitter * part.alpha for part in posteriors])
    details = details | {
        "n_train": problem.n_train,
        "jitter": max(block.jitter for block in blocks),
        "jitter_misfit": float(misses.square().mean()),
        "merged_train": problem.merged_train,
        "conflicting_train": problem.conflicting_train,
        "pinned_test": problem.pinned_test,
        "relative_error": error.relative,
        "error": error.to_details(),
    }
    unexplained = found.sum() / max(problem.n_test - problem.pinned_test, 1)
    details["warnings"] = cautions(details, gram, unexplained)
    return SolvedLaw(eigenvalues, squared, residuals.shape[1], details)
