"""The base of every part of the config, and the value types that parts share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

# Names become parts of paths.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
ImportString = Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+)*:\w+$")]


def _not_a_flag(value: Any) -> Any:
    # YAML reads yes, no, on and off as booleans, which pydantic would take for 1 and 0.
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_not_a_flag), Field(ge=1)]
NonNegative = Annotated[float, BeforeValidator(_not_a_flag), Field(ge=0)]
Positive = Annotated[float, BeforeValidator(_not_a_flag), Field(gt=0)]
Share = Annotated[float, BeforeValidator(_not_a_flag), Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def pick(self, *keys: str) -> dict[str, Any]:
        """These keys as plain data: the slice of the config that one stage depends on."""
        values = self.model_dump(mode="json")
        return {key: values[key] for key in keys}

    def departures(self, section: str, *keys: str) -> list[str]:
        """Those of `keys` that differ from their defaults, worded for a table's notes."""
        values, defaults = self.pick(*keys), type(self)().pick(*keys)
        return list(_differences(section, values, defaults))


class TaskStudy(Section):
    """The section of a study of one task."""

    enabled: bool = True
    task: Name = "mnist"


class KindRow(Section):
    """A row of a study's table. Some of its keys belong to one `kind`, as `own_keys` says."""

    own_keys: ClassVar[Mapping[str, Sequence[str]]]

    name: Name
    task: Name
    kind: str

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        for kind, keys in self.own_keys.items():
            for key in keys:
                if kind != self.kind and getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(f"{key} belongs to the kind {kind}, not to {self.kind}")
        return self


def names_differ(rows: Sequence[KindRow]) -> Sequence[KindRow]:
    if len({row.name.lower() for row in rows}) < len(rows):
        raise ValueError("two rows have the same name")
    return rows


def _differences(key: str, value: Any, default: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(default, dict):
        for name in value:
            yield from _differences(f"{key}.{name}", value[name], default.get(name))
    elif value != default:
        yield f"{key} = {value} (reference: {'no limit' if default is None else default})"


SampleSize = Annotated[Count, Field(ge=8)]  # a fit needs that many, and so does a bound
