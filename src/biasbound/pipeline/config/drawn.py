"""Settings of the certificates from `train_certified`. docs/any-model.md explains them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from biasbound.pipeline.config.section import Count, Name, Positive, Section, Whole

_OWN_KEYS = {
    "edges": ("regions", "blur", "mirror"),
    "cnn": (),
    "mlp": ("hidden",),
    "backbone": ("backbone", "pixels", "like_classes"),
}


class Training(Section):
    steps: Count = 1500
    draws: Count = 16


class DrawnRow(Training):
    name: Name
    task: Name
    kind: Literal["edges", "cnn", "mlp", "backbone"]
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

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        for kind, keys in _OWN_KEYS.items():
            for key in keys:
                if kind != self.kind and getattr(self, key) != DrawnRow.model_fields[key].default:
                    raise ValueError(f"{key} belongs to the kind {kind}, not to {self.kind}")
        return self

    def described(self) -> dict[str, Any]:
        return self.pick("kind", "steps", "draws", *_OWN_KEYS[self.kind])


class DrawnCurves(Training):
    widths: tuple[Count, ...] = ()
    steps: Count = 1000


class DrawnConfig(Section):
    enabled: bool = True
    pretrained: bool = False
    rows: tuple[DrawnRow, ...] = ()
    curves: DrawnCurves = DrawnCurves()

    @field_validator("rows")
    @classmethod
    def _names_differ(cls, rows: tuple[DrawnRow, ...]) -> tuple[DrawnRow, ...]:
        if len({row.name.lower() for row in rows}) < len(rows):
            raise ValueError("two rows have the same name")
        return rows
