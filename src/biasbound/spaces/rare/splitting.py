"""Subset simulation: P(loss(Z) <= t) for standard normal Z, as a product of likelier events."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

SURVIVAL = 0.25  # the share of a population that the pilot lets pass each level
_ACCEPTANCE = 0.2
_SMALLEST_STEP = 1e-3
# Floats of the populations that advance together. A CPU gains nothing from more.
_GROUP_FLOATS = {"cpu": 2**24, "cuda": 2**30}

Advance = Callable[[float], None]


@dataclass(frozen=True)
class Ladder:
    """Falling loss levels, and the size of the moves under each."""

    levels: tuple[float, ...]
    steps: tuple[float, ...]
    stalled: bool = False  # the pilot stopped because it found no lower loss


class Splitting:
    """A population is every state of `chains` Markov chains over `moves` moves.

    The first population is independent draws. Each later one starts from members of the last that
    pass the next level, and moves by z' = sqrt(1 - s^2) z + s noise (preconditioned
    Crank-Nicolson), rejecting what fails the level. That preserves the normal law given the level.
    """

    def __init__(
        self,
        loss: Callable[[Tensor], Tensor],
        dimension: int,
        *,
        chains: int,
        moves: int,
        generator: torch.Generator,
    ) -> None:
        self.loss, self.dimension, self.chains, self.moves = loss, dimension, chains, moves
        self.generator, self.device = generator, generator.device
        self.evaluations = 0

    def pilot(self, target: float, bits: float, advance: Advance = lambda _: None) -> Ladder:
        """Choose levels and steps until the next level would pass `target` or lie `bits` deep.

        Adapting biases a run, so this one gives no estimate.
        """
        levels: list[float] = []
        steps: list[float] = []
        depth, step = 0.0, 0.5
        latents, losses = self._draw(1)
        # Levels are shallow where losses tie, so depth alone would not end the loop soon.
        while len(levels) < 2 * bits / -math.log2(SURVIVAL):
            lower = losses[losses < (levels[-1] if levels else math.inf)]
            if not len(lower):
                break
            rank = min(math.ceil(SURVIVAL * losses.numel()), len(lower))
            level = float(lower.kthvalue(rank).values)
            gain = -math.log2(float((losses <= level).double().mean()))
            depth += gain
            advance(gain)
            if level <= target or depth >= bits:
                return Ladder(tuple(levels), tuple(steps))
            step = self._descend(latents, losses, level, step, adapt=True)
            levels.append(level)
            steps.append(step)
        return Ladder(tuple(levels), tuple(steps), stalled=True)

    def run(self, ladder: Ladder, repeats: int, advance: Advance = lambda _: None) -> np.ndarray:
        """Losses of shape (repeats, 1 + levels, population), from independent repeats."""
        floats = self.chains * self.moves * self.dimension
        group = max(1, _GROUP_FLOATS[self.device.type] // floats)
        results = []
        for start in range(0, repeats, group):
            latents, losses = self._draw(min(group, repeats - start))
            populations = [losses.flatten(1).clone()]
            advance(len(losses))
            for level, step in zip(ladder.levels, ladder.steps, strict=True):
                self._descend(latents, losses, level, step)
                populations.append(losses.flatten(1).clone())
                advance(len(losses))
            results.append(torch.stack(populations, dim=1))
        return torch.cat(results).cpu().numpy()

    def _draw(self, repeats: int) -> tuple[Tensor, Tensor]:
        latents = self._normal(repeats, self.chains, self.moves, self.dimension)
        return latents, self._evaluate(latents)

    def _descend(
        self, latents: Tensor, losses: Tensor, level: float, step: float, adapt: bool = False
    ) -> float:
        """Replace each population, in place, by one under `level`. Returns the final step."""
        rows = torch.arange(len(losses), device=self.device)[:, None]
        starts = self._resample(losses.flatten(1) <= level)
        state, loss = latents.flatten(1, 2)[rows, starts], losses.flatten(1)[rows, starts]
        for move in range(self.moves):
            proposal = self._propose(state, step)
            proposed_loss = self._evaluate(proposal)
            accepted = proposed_loss <= level
            latents[:, :, move] = state = torch.where(accepted[..., None], proposal, state)
            losses[:, :, move] = loss = torch.where(accepted, proposed_loss, loss)
            if adapt:
                step *= math.exp(2 * (float(accepted.double().mean()) - _ACCEPTANCE))
                step = min(max(step, _SMALLEST_STEP), 1.0)
        return step

    def _resample(self, passed: Tensor) -> Tensor:
        """Systematic resampling: every member that passed expects the same number of chains.

        A repeat in which none passed goes on from an arbitrary member, with a weight of zero.
        """
        counts = passed.cumsum(dim=1)
        offsets = torch.randint(
            2**53, (len(passed), 1), generator=self.generator, device=self.device
        ) % counts[:, -1:].clamp(min=1)
        spaced = torch.arange(self.chains, device=self.device) * counts[:, -1:]
        ranks = (spaced + offsets) // self.chains
        return torch.searchsorted(counts, ranks, right=True).clamp(max=passed.shape[1] - 1)

    def _propose(self, state: Tensor, step: float) -> Tensor:
        return self._normal(*state.shape).mul_(step).add_(state, alpha=math.sqrt(1 - step**2))

    def _evaluate(self, latents: Tensor) -> Tensor:
        rows = latents.flatten(0, -2)
        self.evaluations += len(rows)
        return self.loss(rows).view(latents.shape[:-1])

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)
