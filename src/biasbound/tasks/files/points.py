"""Labelled points as one file holds them, before they are split or scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasbound.support.checks import one_of, whole_number
from biasbound.support.errors import SettingError
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.dialect import TableFormat
from biasbound.tasks.task import KINDS

Names = str | int | Sequence[str | int] | None
FOLDER_LABELS = "folder names"


@dataclass(frozen=True)
class Reading:
    """What the user says about how to read the files."""

    labels: tuple[str, ...] = ()
    kind: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    table: TableFormat = field(default_factory=TableFormat)
    image_size: int | None = None

    @classmethod
    def of(
        cls,
        *,
        label: Names = None,
        kind: str | None = None,
        ignore: Names = (),
        keep: Names = (),
        image_size: int | None = None,
        **table: Any,
    ) -> "Reading":
        """From the keywords of `load_files`, checked."""
        return cls(
            labels=_names(label),
            kind=None if kind is None else one_of(kind, "--kind", KINDS),
            ignore=_names(ignore),
            keep=_names(keep),
            table=TableFormat(**table),
            image_size=None if image_size is None else whole_number(image_size, "--image-size"),
        )


def _names(names: Names) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


@dataclass
class Points:
    x: np.ndarray
    y: np.ndarray
    file: str
    label_name: str
    notes: list[str] = field(default_factory=list)
    # Of a table only: its feature and label columns, and each point's row in the file.
    features: list[Column] = field(default_factory=list)
    labels: list[Column] = field(default_factory=list)
    rows: np.ndarray | None = None
    # The names in --ignore and --keep that fit no column.
    unmatched: dict[str, SettingError] = field(default_factory=dict)

    def where_label(self, point: int) -> str:
        if self.label_name == FOLDER_LABELS:
            return f"{self.file}, folder {self.y[point]}"
        if self.rows is None:
            return f"{self.file}, {self.label_name}[{point}]"
        return f"{self.file}, row {self.rows[point]}, {self.label_name}"
