"""A report's own record: what it drew."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Check:
    """A figure or a sample in which a run must agree with the reference.

    Attributes:
        name: "TOPIC: WHAT", which matches it with the reference's.
        values: One figure, or a sample.
        tolerance: Relative, for a figure. `None` asks for a test of the samples' distributions.
        sizes: Of the experiment, in words. Where they differ, nothing is checked. Without them,
            only a run with no label is.
        floor: A smaller figure gets the absolute tolerance of this one.
    """

    name: str
    values: list[float]
    tolerance: float | None
    sizes: str | None = None
    floor: float = 0.0


@dataclass(frozen=True)
class Finding:
    """What a run's own results say of a published claim."""

    claim: str
    verdict: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class TableItem:
    kind: Literal["table"] = "table"
    name: str
    caption: str
    columns: list[str]
    notes: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # for each column
    headline: str | None = None  # as in a `Table`


@dataclass(frozen=True, kw_only=True)
class FigureItem:
    kind: Literal["figure"] = "figure"
    name: str
    caption: str


@dataclass(frozen=True, kw_only=True)
class DataItem:
    """One CSV file of raw numbers."""

    kind: Literal["data"] = "data"
    name: str
    caption: str
    columns: list[str]


Item = TableItem | FigureItem | DataItem


@dataclass(frozen=True)
class SheetRecord:
    label: str
    items: list[Item]
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    is_borrowed: bool = False  # whether it was drawn from the reference's records

    @property
    def tables(self) -> dict[str, TableItem]:
        return {item.name: item for item in self.items if isinstance(item, TableItem)}
