"""The sections that set up the hypothesis spaces, and the models measured against them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from biasbound.pipeline.config.section import (
    Count,
    ImportString,
    Name,
    NonNegative,
    Positive,
    Section,
    Share,
    Whole,
)
from biasbound.spaces.kernel.kernels import KERNELS

ZOO_EPOCHS = 15  # the trainer's default, which planning cannot import without torch
SampleSize = Annotated[Count, Field(ge=8)]  # fewer losses cannot be fitted


def _known_kernel(name: str) -> str:
    if name not in KERNELS:
        raise ValueError(f"choose from {', '.join(KERNELS)}")
    return name


class KernelConfig(Section):
    kernel: Annotated[str, AfterValidator(_known_kernel)] = "gaussian"
    bandwidth: Positive | Literal["median"] = 1.0
    noise: NonNegative = 0.0
    solver: Literal["auto", "screened", "dense"] = "auto"
    precision: Literal["auto", "float32", "float64"] = "auto"
    train_points: Count | None = None
    test_points: Count | None = None
    curve_shares: tuple[Share, ...] = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
    curve_test_points: Count | None = 1000


class DescentConfig(Section):
    enabled: bool = True
    optimizer: Literal["adam", "sgd"] = "adam"
    hypotheses: SampleSize = 100_000
    test_points: Count | None = None


class NetworkConfig(Section):
    count: SampleSize = 100
    width: Count = 512
    depth: Whole = 9
    epochs: Count = 10
    batch_size: Count = 128
    learning_rate: Positive = 1e-3
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    sampler: Literal["fast", "plain"] = "fast"
    censor: Annotated[Share, Field(le=0.5)] = 0.2


class DropoutConfig(Section):
    rate: Share = 0.1
    masks: SampleSize = 100


class ModelConfig(Section):
    factory: ImportString
    title: str | None = None
    epochs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Positive | None = None
    weight_decay: NonNegative | None = None


class ZooConfig(Section):
    runs: Count = 3
    most_epochs: Count | None = None
    models: dict[Name, ModelConfig] = Field(default_factory=dict)

    def recipe(self, model: str) -> dict[str, Any]:
        """How it is trained. What is not set keeps the trainer's default."""
        recipe = self.models[model].model_dump(exclude={"factory", "title"}, exclude_none=True)
        if self.most_epochs:
            recipe["epochs"] = min(recipe.get("epochs", self.most_epochs), self.most_epochs)
        return recipe


class ReadingsConfig(Section):
    enabled: bool = True
    resamples: Annotated[Count, Field(ge=2)] = 200
    kernel_resamples: Annotated[Count, Field(ge=2)] = 20
    standardised: tuple[Name, ...] = ()
    test_points: tuple[Count, ...] = (30, 100, 200, 400)


class EstimatorErrorConfig(Section):
    enabled: bool = True
    task: Name = "mnist"
    test_points: Count = 100
    counts: tuple[SampleSize, ...] = (30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)
    trials: Annotated[Count, Field(ge=3)] = 100

    @field_validator("counts")
    @classmethod
    def _give_a_slope(cls, counts: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(counts)) < 2:
            raise ValueError("a slope needs at least two different counts")
        return counts
