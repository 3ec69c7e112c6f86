"""Labelled points as one file holds them, before they are split, encoded or scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasbound.support.advice import option
from biasbound.support.checks import one_of, whole_number
from biasbound.support.errors import SettingError
from biasbound.tasks.files.columns import Column
from biasbound.tasks.files.dialect import TableFormat
from biasbound.tasks.files.table import DataTable
from biasbound.tasks.task import KINDS

Names = str | int | Sequence[str | int] | None
FOLDER_LABELS = "folder names"
LIBSVM_LABELS = "LIBSVM labels"
BACKGROUNDS = {"white": 255, "grey": 128, "black": 0}
_CHOICES = {"kind": KINDS, "missing": ("drop", "mean", "median"), "background": BACKGROUNDS}


@dataclass(frozen=True)
class Reading:
    """What the user says about how to read the files."""

    labels: tuple[str, ...] = ()
    kind: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    table: TableFormat = field(default_factory=TableFormat)
    image_size: int | None = None
    categorical: tuple[str, ...] = ()
    missing: str | None = None
    background: str | None = None
    torchvision: bool = False
    # For a trained network's inputs, which nothing may encode, fill or filter.
    as_stored: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                one_of(getattr(self, name), option(name), choices)
        if self.image_size is not None:
            whole_number(self.image_size, option("image_size"))
        if self.torchvision and self.background:
            raise SettingError(
                f"{option('torchvision')} drops transparency, so it takes no {option('background')}"
            )

    @classmethod
    def of(cls, label: Names = None, **options: Any) -> "Reading":
        """From the keywords of `load_files`."""
        table = {key: options.pop(key) for key in vars(TableFormat()) if key in options}
        options |= {key: _names(options.get(key)) for key in ("ignore", "keep", "categorical")}
        return cls(_names(label), table=TableFormat(**table), **options)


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
    # The names in `ignore` and `keep` that fit no column.
    unmatched: dict[str, SettingError] = field(default_factory=dict)
    table: DataTable | None = None
    # For each categorical feature, the categories whose numbers `x` holds. NaN is a missing value.
    categories: dict[Column, list[str]] = field(default_factory=dict)
    kind: str | None = None  # where it is stated, or the file declares it
    classes: list[str] | None = None  # in the order in which torchvision numbers them
    counts_from_zero: bool = False  # a LIBSVM file that has a feature 0

    def where_label(self, point: int) -> str:
        if self.label_name == FOLDER_LABELS:
            return f"{self.file}, folder {self.y[point]}"
        if self.rows is None:
            return f"{self.file}, {self.label_name}[{point}]"
        return f"{self.file}, row {self.rows[point]}, {self.label_name}"
