"""The search for a good setting. The theorem holds for all of them, so this file proves nothing."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from biasbound.certificates.certificate import Certificate
from biasbound.certificates.grid import LEVELS, LEVELS_PER_OCTAVE, MISS_RATES, Setting
from biasbound.certificates.network import ReluNetwork

_STRIDES = (4, 2, 1)


@dataclass(frozen=True)
class GridPoint:
    """A noise level for each layer, `None` where it equals the prior's, and the index of p."""

    levels: tuple[int | None, ...]
    miss_rate: int = MISS_RATES.index(0.02)

    @property
    def setting(self) -> Setting:
        return Setting.on_grid(self.levels, self.miss_rate)

    def shifted(self, step: int, layer: int | None = None) -> "GridPoint":
        """More noise in one layer, or in all."""
        levels = (
            level if level is None or layer not in (None, k) else _clip(level + step, LEVELS)
            for k, level in enumerate(self.levels)
        )
        return GridPoint(tuple(levels), self.miss_rate)

    def moves(self, stride: int) -> Iterator[Callable[["GridPoint"], "GridPoint"]]:
        noisy = [k for k, level in enumerate(self.levels) if level is not None]
        for step in (stride, -stride):
            yield _noise_move(step, None, 0)
            yield _noise_move(0, None, step)
            yield _noise_move(step // stride, None, step)  # a larger p makes room for more noise
            if len(noisy) > 1:
                yield from (_noise_move(step, layer, 0) for layer in noisy)


def balanced_start(network: ReluNetwork, distances: Sequence[float]) -> GridPoint:
    """s_k ~ (distance_k^2 / cost_k)^(1/3) gives the least KL for a given sum of cost_k s_k."""
    levels: list[int | None] = []
    for weight, distance in zip(network.weights, distances, strict=True):
        size = float(weight.norm()) / min(weight.shape) ** 0.25 or 1.0  # between the two norms
        cost = sum(map(math.sqrt, weight.shape)) / size
        octaves = (2 * math.log2(distance) - math.log2(cost)) / 3 if distance else None
        levels.append(None if octaves is None else round(LEVELS_PER_OCTAVE * octaves))
    return GridPoint(tuple(levels))


def search(
    evaluate: Callable[[Setting], Certificate], start: GridPoint, *, scaled: bool = False
) -> GridPoint:
    """Descend on `curve_value` from `start`, first fitting its overall noise unless `scaled`."""
    guess = cache(lambda point: evaluate(point.setting))

    @cache
    def score(point: GridPoint) -> tuple[float, float]:
        return guess(point).curve_value, guess(point).empirical_loss

    best = start if scaled else min(_scales(guess, start), key=score)
    for stride in _STRIDES:
        before = None
        while best != before:
            before = best
            for move in best.moves(stride):
                while score(move(best)) < score(best):
                    best = move(best)
    return best


def _scales(guess: Callable[[GridPoint], Certificate], start: GridPoint) -> list[GridPoint]:
    """The most noise that clears half of what the least noise clears, and some smaller amounts."""
    steps = range(-len(LEVELS), len(LEVELS), 2)
    limit = (1 + guess(start.shifted(steps[0])).uncleared) / 2
    edge = bisect.bisect(steps, False, key=lambda s: guess(start.shifted(s)).uncleared > limit)
    return [start.shifted(steps[max(0, edge - back)]) for back in (1, 2, 4, 7, 12, 24)]


def _noise_move(step: int, layer: int | None, p_step: int) -> Callable[[GridPoint], GridPoint]:
    def move(point: GridPoint) -> GridPoint:
        miss_rate = _clip(point.miss_rate + p_step, range(len(MISS_RATES)))
        return GridPoint(point.shifted(step, layer).levels, miss_rate)

    return move


def _clip(value: int, allowed: range) -> int:
    return min(max(value, allowed[0]), allowed[-1])
