"""Split the points into blocks between which every kernel value is under a threshold."""

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from biasbound.spaces.kernel.cost import PACKED_BLOCK
from biasbound.spaces.kernel.gram import Gram, paired_squared_distances, spans
from biasbound.support.progress import progress

_TILE = 1536
_DIRECTIONS = 96
_TRIAL_POINTS = 1536
# Beyond one candidate in this many pairs, a matrix product beats checking them one by one.
_PAIRS_PER_CANDIDATE = 100
# Covers the float32 rounding of a product of about `_DIRECTIONS` terms.
_ROUNDING = 3e-5


def find_blocks(
    gram: Gram, rows: np.ndarray, threshold: float, largest: int
) -> list[np.ndarray] | None:
    """Blocks of `rows`, or None as soon as it is clear that one would exceed `largest` points."""
    reach = _squared_reach(gram, threshold)
    if len(rows) > 2 * _TRIAL_POINTS and largest < len(rows):
        # A sample has fewer links than the whole, so if it hangs together, the whole does.
        trial = np.sort(np.random.default_rng(0).choice(rows, _TRIAL_POINTS, replace=False))
        if _components(gram, trial, reach, largest * _TRIAL_POINTS // len(rows)) is None:
            return None
    labels = _components(gram, rows, reach, largest)
    return None if labels is None else _packed(rows, labels)


def _squared_reach(gram: Gram, threshold: float) -> float:
    """The squared distance at which the kernel falls to the threshold."""
    return brentq(lambda r2: float(gram.kernel(gram.x.new_tensor(r2))) - threshold, 0, 1e6)


def _components(gram: Gram, rows: np.ndarray, reach: float, largest: int) -> np.ndarray | None:
    index = gram.index(rows)
    left, right = _lower_bound_factors(gram, index)
    labels = np.arange(len(rows))
    with progress("Screening the kernel", len(rows) ** 2 / 2) as advance:
        for strip in spans(len(rows), _TILE):
            known, links = gram.index(labels), []
            for columns in spans(strip.stop, _TILE):
                i, j = _below(left[strip] @ right[columns].T, reach)
                apart = known[strip][i] != known[columns][j]
                i, j = i[apart], j[apart]
                if len(i) * _PAIRS_PER_CANDIDATE > _TILE**2:
                    squared = gram.squared_distances(index[strip], index[columns])[i, j]
                else:
                    pairs = index[strip][i], index[columns][j]
                    squared = paired_squared_distances(gram.x, gram.x, *pairs)
                near = squared < reach
                links.append(torch.stack([known[strip][i[near]], known[columns][j[near]]]))
                if sum(found.shape[1] for found in links) > _TILE**2:  # keeps the list small
                    labels = _merged(labels, links)
                    known, links = gram.index(labels), []
            labels = _merged(labels, links)
            if np.bincount(labels).max() > largest:
                return None
            advance((strip.stop**2 - strip.start**2) / 2)
    return labels


def _below(bounds: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """Where `bounds` is under `reach`, or overflowed."""
    if bounds.is_cuda:
        i, j = (~(bounds >= reach)).nonzero().unbind(dim=1)
        return i, j
    flat = torch.from_numpy(np.flatnonzero(~(bounds.numpy() >= reach)))  # far faster than torch's
    return flat // bounds.shape[1], flat % bounds.shape[1]


def _lower_bound_factors(gram: Gram, index: Tensor) -> tuple[Tensor, Tensor]:
    """Thin float32 matrices whose product never exceeds the squared distances.

    Projecting on a few principal directions can only shorten a distance, and rules out nearly
    all pairs at a small part of the cost.
    """
    sample = gram.x[index[:: max(1, len(index) // _TRIAL_POINTS)]]
    centre = sample.mean(dim=0)
    sample = sample - centre
    basis = torch.eye(len(centre), min(len(centre), _DIRECTIONS)).to(sample)
    if len(centre) > _DIRECTIONS:
        basis = sample.new_tensor(np.random.default_rng(0).standard_normal(basis.shape))
        for _ in range(3):
            basis = torch.linalg.qr(sample.T @ (sample @ basis)).Q
    parts = [(gram.x[index[part]] - centre) @ basis for part in spans(len(index), _TILE)]
    projected = torch.cat(parts)
    norms = (1 - _ROUNDING) * projected.square().sum(dim=1, keepdim=True)
    # Where float32 would overflow, the bound is NaN, and the pair is checked exactly.
    norms[norms > 1e36] = torch.nan
    ones = torch.ones_like(norms)
    left = torch.cat([projected, norms, ones], dim=1)
    return left.float(), torch.cat([-2 * projected, ones, norms], dim=1).float()


def _merged(labels: np.ndarray, links: list[Tensor]) -> np.ndarray:
    if not links:
        return labels
    first, second = torch.cat(links, dim=1).cpu().numpy()
    graph = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(len(labels),) * 2)
    return connected_components(graph, directed=False)[1][labels]


def _packed(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Small components share a block: that drops fewer links and saves calls."""
    sizes = np.bincount(labels)
    block_of = np.empty(len(sizes), dtype=np.int64)
    block, filled = 0, 0
    for label in np.argsort(-sizes, kind="stable"):
        if filled and filled + sizes[label] > PACKED_BLOCK:
            block, filled = block + 1, 0
        block_of[label] = block
        filled += sizes[label]
    blocks = block_of[labels]
    return np.split(rows[np.argsort(blocks, kind="stable")], np.cumsum(np.bincount(blocks))[:-1])
