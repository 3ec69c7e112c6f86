"""Settings of the test of the chi-squared extrapolation, on a network small enough to sample."""

from typing import Annotated

from pydantic import Field, model_validator

from biasbound.pipeline.config.section import Count, Name, Positive, Section, Share, Whole


class RareConfig(Section):
    enabled: bool = True
    task: Name = "mnist"
    train: Count = 2048
    test: Count = 1000
    pool: Count = 4

    width: Count = 16
    depth: Whole = 1
    epochs: Count = 4
    batch_size: Count = 64
    learning_rate: Positive = 0.01

    brute_force: Count = 1_000_000

    bits: Annotated[list[Annotated[Positive, Field(le=500)]], Field(min_length=1)] = Field(
        default=[2, 4, 6, 8, 10, 13, 16, 20]
    )
    chains: Annotated[Count, Field(ge=2)] = 100
    moves: Count = 10
    repeats: Annotated[Count, Field(ge=4)] = 16

    fit_size: Annotated[Count, Field(ge=10)] = 100
    fit_sets: Count = 100
    censor: Annotated[Share, Field(le=0.5)] = 0.2

    @model_validator(mode="after")
    def _sets_are_disjoint(self) -> "RareConfig":
        if self.fit_size * self.fit_sets > self.brute_force:
            raise ValueError(
                f"{self.fit_sets:,} disjoint sets of {self.fit_size:,} losses need brute_force to "
                f"be at least {self.fit_size * self.fit_sets:,}, not {self.brute_force:,}"
            )
        return self
