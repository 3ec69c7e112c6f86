"""Settings and costs of the certificates from `train_certified`: see docs/certificates.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from biasbound.pipeline.config.section import (
    Count,
    KindRow,
    Positive,
    Section,
    Whole,
    names_differ,
)
from biasbound.pipeline.costs import (
    BACKBONE_OPERATIONS_A_PIXEL,
    core_minutes_of,
    megabytes_of,
    training_memory,
)
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.studies.bounds.settings import WithBounds

_OWN_KEYS = {
    "edges": ("regions", "blur", "mirror"),
    "cnn": (),
    "mlp": ("hidden",),
    "backbone": ("backbone", "pixels", "like_classes"),
}
_DRAWN_MINUTES_A_STEP = {"edges": 6e-4, "backbone": 6e-4, "mlp": 1e-3, "cnn": 4e-3}


class DrawnRow(KindRow):
    own_keys = _OWN_KEYS

    kind: Literal["edges", "cnn", "mlp", "backbone"]
    steps: Count = 1500
    draws: Count = 16
    designs_exponent: Whole | None = None
    regions: Count = 7
    blur: Positive = 0.9
    mirror: bool = False
    hidden: tuple[Count, ...] = (100, 100)
    backbone: str = "resnet18.a1_in1k"
    pixels: Count = 160
    like_classes: tuple[Annotated[tuple[Whole, ...], Field(min_length=1)], ...] = ()

    @field_validator("like_classes", mode="before")
    @classmethod
    def _with_ranges_spelled_out(cls, groups: Any) -> Any:
        """A range such as 7-9 stands for 7, 8, 9."""

        def numbers(item: Any) -> Any:
            first, _, last = str(item).partition("-")
            is_range = first.isdecimal() and last.isdecimal() and int(last) < 10**5
            return range(int(first), int(last) + 1) if is_range else [item]

        if not isinstance(groups, list) or not all(isinstance(group, list) for group in groups):
            return groups
        return [[number for item in group for number in numbers(item)] for group in groups]

    def described(self) -> dict[str, Any]:
        """In revision 1 a backbone's images were resized in another way."""
        revision = {"revision": 2} if self.kind == "backbone" else {}
        return self.pick("kind", "steps", "draws", *_OWN_KEYS[self.kind]) | revision


class DrawnConfig(Section):
    enabled: bool = True
    pretrained: bool = False
    rows: Annotated[tuple[DrawnRow, ...], AfterValidator(names_differ)] = ()


class WithDrawn(WithBounds):
    drawn: DrawnConfig = DrawnConfig()

    @property
    def drawn_rows(self) -> list[DrawnRow]:
        """Those that this run makes."""
        drawn = self.drawn
        rows = drawn.rows if drawn.enabled and self.runs(self.bounds) else ()
        rows = tuple(row for row in rows if drawn.pretrained or row.kind != "backbone")
        return [row for row in rows if row.task in self.enabled_tasks]

    def claims(self) -> int:
        return super().claims() + len(self.drawn_rows)

    @model_validator(mode="after")
    def _drawn_bounds_can_hold(self) -> Self:
        for index, row in enumerate(self.drawn.rows):
            if self.drawn.enabled and row.task not in self.tasks:
                raise ValueError(f"drawn.rows.{index}.task: {row.task!r} is not in tasks")
        for row in self.drawn_rows:
            self.check_certifiable(f"the task of drawn's row {row.name}", row.task)
            if row.kind == "backbone" and self.tasks[row.task].loader == "imagenet":
                raise ValueError(
                    f"drawn's row {row.name} would certify a backbone on ImageNet, whose images "
                    "it was trained on: choose another kind or task"
                )
        return self


def drawn_model_cost(config: WithDrawn, row: DrawnRow) -> Cost:
    size = expected_size(config, row.task)
    is_backbone = row.kind == "backbone"
    work = (size.train + size.test) * BACKBONE_OPERATIONS_A_PIXEL * row.pixels**2 * is_backbone
    minutes = core_minutes_of(work) + row.steps * _DRAWN_MINUTES_A_STEP[row.kind]
    return Cost(
        8 if is_backbone else 1, training_memory(size) + 2 * megabytes_of(size), True, minutes
    )
