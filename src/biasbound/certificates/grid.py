"""The settings that the union bound pays for. They depend on neither weights nor sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from biasbound.certificates.rounding import round_up

LEVELS_PER_OCTAVE = 4
LEVELS = range(-48 * LEVELS_PER_OCTAVE, 12 * LEVELS_PER_OCTAVE + 1)
MISS_RATES = (0.001, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class Setting:
    """The noise s_k of each layer's weights, and the chance p that the alarm misses an error."""

    noise: tuple[float, ...]
    p: float

    @classmethod
    def on_grid(cls, levels: Sequence[int | None], miss_rate: int) -> "Setting":
        """s_k = 2^(level / 4), or 0 for `None`. `miss_rate` indexes `MISS_RATES`."""
        if any(level is not None and level not in LEVELS for level in levels):
            raise IndexError(f"the levels {levels} leave the grid")
        noise = (0.0 if level is None else 2 ** (level / LEVELS_PER_OCTAVE) for level in levels)
        return cls(tuple(noise), MISS_RATES[miss_rate])

    def kl(self, distances: Sequence[float]) -> float:
        """KL = sum_k ||W_k - W0_k||^2 / (2 s_k^2). A layer without noise must not have moved."""
        ratios = [
            distance / noise if noise else math.inf
            for distance, noise in zip(distances, self.noise, strict=True)
            if distance
        ]
        return round_up(sum(ratio * ratio for ratio in ratios) / 2) if ratios else 0.0


def grid_size(layers: int) -> int:
    """Every level or no noise, for each layer, times every p."""
    return (len(LEVELS) + 1) ** layers * len(MISS_RATES)
