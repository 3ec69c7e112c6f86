"""A histogram of losses with densities over it, as data for a figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biasbound.pipeline.records import Record

_CURVE_POINTS = 120
_MARGIN = 0.05


def histogram(
    losses: np.ndarray, laws: Mapping[str, Any], total: int | None = None
) -> Record | None:
    """Heights are shares of `total` losses per unit of loss. `None` if all losses are alike."""
    if len(losses) == 0 or np.ptp(losses) <= 1e-9 * losses.max():
        return None
    counts, edges = np.histogram(losses, bins=int(np.clip(2 * np.sqrt(len(losses)), 6, 60)))
    margin = _MARGIN * np.ptp(losses)
    grid = np.linspace(max(edges[0] - margin, edges[0] / 2), edges[-1] + margin, _CURVE_POINTS)
    share = len(losses) / (total or len(losses))
    return {
        "edges": edges,
        "heights": share * counts / (len(losses) * np.diff(edges)),
        "grid": grid,
        "densities": {name: share * np.exp(law.logpdf(grid)) for name, law in laws.items()},
    }
