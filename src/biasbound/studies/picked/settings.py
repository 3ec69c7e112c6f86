"""Settings and costs of the certificates from Pick-to-Learn: see docs/certificates.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from biasbound.pipeline.config.section import (
    Count,
    KindRow,
    Positive,
    Section,
    Share,
    names_differ,
)
from biasbound.pipeline.costs import megabytes_of, training_memory
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.studies.bounds.settings import WithBounds

_OWN_KEYS = {"cnn": ("epochs", "channels"), "kernel": ("scales", "mirror", "sharpness", "ridge")}
_MINUTES_A_POINT = {"cnn": 1.5e-4, "kernel": 1.2e-4}
_BYTES_A_FEATURE = 20  # in float64, with the copy that the hold-out's learner gets
_FEATURES_A_REGION = 38  # of a colour image
_SOLVER_MB = 1000


class PickedRow(KindRow):
    own_keys = _OWN_KEYS

    kind: Literal["cnn", "kernel"]
    epochs: Count = 150
    channels: Count = 24
    scales: Annotated[tuple[tuple[Count, Positive], ...], Field(min_length=1)] = ((7, 0.9),)
    mirror: bool = False
    sharpness: Positive = 1.0
    ridge: Positive = 0.1

    def described(self) -> dict[str, Any]:
        return self.pick("kind", *_OWN_KEYS[self.kind])


class PickedConfig(Section):
    enabled: bool = True
    delta: Share = 0.05
    choices: Annotated[Count, Field(le=10**250)] = 10_000
    rows: Annotated[tuple[PickedRow, ...], AfterValidator(names_differ)] = ()


class WithPicked(WithBounds):
    picked: PickedConfig = PickedConfig()

    @property
    def picked_rows(self) -> list[PickedRow]:
        """Those that this run makes."""
        rows = self.picked.rows if self.picked.enabled else ()
        return [row for row in rows if row.task in self.enabled_tasks]

    @model_validator(mode="after")
    def _picked_bounds_can_hold(self) -> Self:
        for index, row in enumerate(self.picked.rows):
            if self.picked.enabled and row.task not in self.tasks:
                raise ValueError(f"picked.rows.{index}.task: {row.task!r} is not in tasks")
        for row in self.picked_rows:
            self.check_certifiable(f"the task of picked's row {row.name}", row.task)
        return self


def picked_model_cost(config: WithPicked, row: PickedRow) -> Cost:
    size = expected_size(config, row.task)
    megabytes = training_memory(size)
    if row.kind == "kernel":
        per_region = _FEATURES_A_REGION if size.features > 28 * 28 else 16
        features = per_region * sum(regions**2 for regions, _ in row.scales)
        megabytes += _BYTES_A_FEATURE * features * size.train // 10**6
        megabytes += _SOLVER_MB * size.train // 50_000 - megabytes_of(size)
    return Cost(memory_mb=megabytes, core_minutes=0.1 + size.train * _MINUTES_A_POINT[row.kind])
