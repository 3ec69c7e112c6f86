"""Settings of the certified test error's curves and tables. The defaults are the full run."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from biasbound.certificates.oracles.registry import ORACLES
from biasbound.pipeline.config.section import (
    Count,
    Name,
    NonNegative,
    Positive,
    Section,
    Share,
)

Counts = Annotated[tuple[Count, ...], Field(min_length=1)]
SampleSize = Annotated[Count, Field(ge=8)]  # the inequality needs that many


class Move(Section):
    """How far layers may leave the prior, each as a share of its gain."""

    first: NonNegative = 0
    middle: NonNegative = 0
    last: NonNegative = 0

    def reach(self, hidden_layers: int) -> list[float]:
        return [self.first, *[self.middle] * (hidden_layers - 1), self.last]


class PublishedRecipe(Section):
    steps: Count = 5000
    batch_size: Count = 100
    learning_rate: Positive = 0.01
    penalty: NonNegative = 1.0


class StableRecipe(Section):
    steps: Count = 1500
    batch_size: Count = 128
    learning_rate: Positive = 0.1
    slack: NonNegative = 0.02
    jitter: NonNegative = 0.7
    penalty: NonNegative = 1e-5


class FineTuning(Section):
    steps: Count = 300
    batch_size: Count = 2000
    temperature: Positive = 0.08


class DataFree(Section):
    """One hidden layer of random filters as the prior, and training against the bound."""

    width: Count = 2000
    smoothness: NonNegative = 0
    window: NonNegative = 0
    threshold: NonNegative = 0
    layer: Literal["output", "hidden"] = "output"
    noise: Positive = 1.0
    p: Annotated[Share, Field(le=0.5)] = 0.2
    steps: Count = 2000
    batch_size: Count = 1000
    learning_rate: Positive = 0.1


class BoundsConfig(Section):
    enabled: bool = True
    task: Name = "mnist"
    delta: Share = 0.05
    choices: Count = 1000
    oracles: tuple[str, ...] = ("global", "jacobian", "sparse", "per-input", "gradient")
    prior_points: Counts = (3000, 5000)
    sizes: Annotated[tuple[SampleSize, ...], Field(min_length=1)] = (
        11000,
        22000,
        33000,
        44000,
        55000,
    )
    architectures: tuple[Counts, ...] = ((100,), (500,), (1000,), (100, 100), (500, 500))
    table_move: Move = Move(first=0.01)
    curve_widths: Counts = (100, 500, 1000)
    curve_move: Move = Move(middle=0.25)
    learning_widths: Counts = (100, 100)
    showcase_moves: tuple[Move, ...] = (Move(first=0.1), Move(middle=0.6, last=2))
    learning_moves: tuple[Move, ...] = (
        *(Move(first=share) for share in (0.03, 0.2, 0.4)),
        *(Move(middle=share) for share in (0.1, 0.5, 0.8, 1.2)),
        *(Move(last=share) for share in (0.5, 1, 2, 4, 8)),
    )
    profile_points: Count = 64
    data_free: dict[Name, DataFree | None] = Field(default_factory=lambda: {"plain": DataFree()})
    published: PublishedRecipe = PublishedRecipe()
    stable: StableRecipe = StableRecipe()
    from_random: StableRecipe = StableRecipe(steps=2000, penalty=3e-4, slack=0.05, jitter=0.3)
    fine_tuning: FineTuning = FineTuning()

    @field_validator("oracles")
    @classmethod
    def _oracles_exist(cls, oracles: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(oracles) - set(ORACLES):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(ORACLES)}")
        if "sparse" not in oracles:
            raise ValueError("the figures need the oracle 'sparse'")
        return tuple(dict.fromkeys(oracles))

    @model_validator(mode="after")
    def _published_descent_is_stable(self) -> Self:
        if self.published.learning_rate * self.published.penalty >= 1:
            raise ValueError("published: learning_rate times penalty must be below 1")
        return self
