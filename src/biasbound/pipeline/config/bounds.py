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
    Whole,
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
    input_length: Positive = 28


class StableRecipe(Section):
    steps: Count = 1500
    batch_size: Count = 128
    learning_rate: Positive = 0.1
    slack: NonNegative = 0.02
    jitter: NonNegative = 0.7
    penalty: NonNegative = 1e-5


class FromRandom(StableRecipe):
    slack: NonNegative = 0.05
    jitter: NonNegative = 0.3
    penalty: NonNegative = 3e-4


class FineTuning(Section):
    steps: Count = 300
    batch_size: Count = 2000
    temperature: Positive = 0.08


class DataFree(Section):
    """Random filters as the prior, and training against the bound."""

    name: Name
    width: Count = 4096
    smoothness: NonNegative = 0
    window: NonNegative = 0
    threshold: NonNegative = 0
    edges: NonNegative | None = None
    layer: Literal["output", "hidden"] = "output"
    noise: Positive = 1.0
    p: Annotated[Share, Field(le=0.5)] = 0.2
    steps: Count = 300
    batch_size: Count = 8000
    learning_rate: Positive = 0.3


class BoundsConfig(Section):
    enabled: bool = True
    task: Name = "mnist"
    delta: Share = 0.05
    choices_exponent: Annotated[Whole, Field(le=200)] = 30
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
    table_move: Move = Move(first=0.003)
    curve_widths: Counts = (100, 500, 1000)
    random_start_up_to: Count | None = None
    curve_move: Move = Move(middle=0.8)
    learning_widths: Counts = (100, 100)
    showcase_moves: tuple[Move, ...] = (Move(first=0.05), Move(middle=1), Move(middle=2))
    learning_moves: tuple[Move, ...] = (
        *(Move(first=share) for share in (0.15, 0.3, 0.6)),
        *(Move(middle=share) for share in (0.2, 0.5, 4)),
        *(Move(last=share) for share in (1, 3, 8)),
    )
    profile_points: Count = 64
    data_free: tuple[DataFree, ...] = (
        DataFree(name="edge-features", edges=0.04, smoothness=1.3, window=2, threshold=0.04),
        DataFree(name="local-filters", smoothness=1.5, window=3, threshold=0.13),
        DataFree(name="white-filters", threshold=0.04),
        DataFree(
            name="learned-filters", width=256, layer="hidden", noise=6e-5, p=0.1, learning_rate=0.03
        ),
        DataFree(
            name="moving-filters", width=32, layer="hidden", noise=0.0625, p=0.1, learning_rate=0.1
        ),
    )
    published: PublishedRecipe = PublishedRecipe()
    stable: StableRecipe = StableRecipe()
    from_random: FromRandom = FromRandom()
    fine_tuning: FineTuning = FineTuning()

    @property
    def all_points(self) -> int:
        """The largest sample, and the points that are set aside for priors."""
        return max(self.sizes) + max(self.prior_points)

    @property
    def random_start_widths(self) -> tuple[int, ...]:
        """Those of the curves that the cap allows, and in any case the narrowest."""
        cap = max(self.random_start_up_to or max(self.curve_widths), min(self.curve_widths))
        return tuple(width for width in self.curve_widths if width <= cap)

    @field_validator("oracles")
    @classmethod
    def _oracles_exist(cls, oracles: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(oracles) - set(ORACLES):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(ORACLES)}")
        if "sparse" not in oracles:
            raise ValueError("the figures need the oracle 'sparse'")
        return tuple(dict.fromkeys(oracles))

    @field_validator("data_free")
    @classmethod
    def _names_differ(cls, rows: tuple[DataFree, ...]) -> tuple[DataFree, ...]:
        if len({row.name.lower() for row in rows}) < len(rows):
            raise ValueError("two rows have the same name")
        return rows

    @model_validator(mode="after")
    def _published_descent_is_stable(self) -> Self:
        if self.published.learning_rate * self.published.penalty >= 1:
            raise ValueError("published: learning_rate times penalty must be below 1")
        return self
