"""The sections that set up the kernel and network spaces, and the other readings of the paper."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.section import (
    Count,
    Name,
    NonNegative,
    Positive,
    SampleSize,
    Section,
    Share,
    Whole,
)
from biasbound.pipeline.config.tasks import TaskConfig
from biasbound.spaces.kernel.kernels import KERNELS
from biasbound.studies.table1.space_settings import SpaceColumn, SpaceConfig


class DescentSchedule(Section):
    alpha_rate: Positive
    a_rate: Positive
    batch_size: Count
    group_size: Count
    epochs: Count
    snapshots: tuple[Count, ...] = ()

    @model_validator(mode="after")
    def _snapshots_are_reached(self) -> Self:
        if any(epoch > self.epochs for epoch in self.snapshots):
            raise ValueError(f"snapshots must not exceed epochs, which is {self.epochs}")
        return self


def _known_kernel(name: str) -> str:
    if name not in KERNELS:
        raise ValueError(f"choose from {', '.join(KERNELS)}")
    return name


class RowConfig(TaskConfig):
    """A task, with the keys that say what is measured on it."""

    table1: bool = True
    bandwidth: Positive | Literal["median"] | None = None
    descent: DescentSchedule | None = None
    # For a study that sets other models beside the row's networks. Without one they do nothing.
    models: tuple[Name, ...] = ()
    dropout: bool = False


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
    test_points: Count | None = 300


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


class LimitsConfig(Section):
    enabled: bool = True
    train: Count = 3000
    test: Count = 100


class ReadingsConfig(Section):
    enabled: bool = True
    resamples: Annotated[Count, Field(ge=2)] = 200
    kernel_resamples: Annotated[Count, Field(ge=2)] = 20
    standardised: tuple[Name, ...] = ()
    test_points: tuple[Count, ...] = (30, 100, 200, 400)


class WithTable1(Config):
    tasks: Mapping[Name, RowConfig]
    kernel: KernelConfig = KernelConfig()
    descent: DescentConfig = DescentConfig()
    network: NetworkConfig = NetworkConfig()
    infinite_width: LimitsConfig = LimitsConfig()
    spaces: tuple[SpaceConfig, ...] = ()
    readings: ReadingsConfig = ReadingsConfig()

    @model_validator(mode="after")
    def _readings_are_of_rows(self) -> Self:
        if unknown := set(self.readings.standardised) - set(self.rows):
            raise ValueError(f"readings.standardised: {min(unknown)!r} is not a row of tasks")
        return self

    @model_validator(mode="after")
    def _spaces_are_told_apart(self) -> Self:
        for index, space in enumerate(self.spaces):
            if unknown := set(space.tasks or ()) - set(self.tasks):
                raise ValueError(f"spaces.{index}.tasks: {min(unknown)!r} is not in tasks")
        names = [column.name for space in self.spaces for column in space.columns()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"spaces: two of them are named {twice[0]!r}")
        return self

    @property
    def space_columns(self) -> dict[str, SpaceColumn]:
        return {column.name: column for space in self.spaces for column in space.columns()}
