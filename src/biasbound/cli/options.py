"""The options that several commands share."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def comma_separated(text: str | None) -> list[str] | None:
    """A name with a comma in it goes in double quotes, as in a CSV file."""
    if text is None:
        return None
    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row]


Targets = Annotated[
    list[float], option("The test loss to reach, as a mean squared error. Repeat for more.", "LOSS")
]
Json = Annotated[bool, option("Print JSON, one object a line, and nothing else.", None, "--json")]
Plot = Annotated[Path | None, option("Draw the result to a PNG, PDF or SVG file.", "FILE")]
Device = Annotated[str, option("auto, cpu, cuda or cuda:N.", "NAME")]
Censor = Annotated[
    float,
    option("Share of the highest losses that the fit only counts, against outliers.", "SHARE"),
]

Labels = Annotated[
    list[str] | None,
    option("The label column: its name, or its number from 1 (-1 is the last).", "COLUMN"),
]
Ignore = Annotated[list[str] | None, option("A column to leave out. Repeat for more.", "COLUMN")]
Keep = Annotated[
    list[str] | None,
    option("A column to take as it is, though it looks like an index or has a class NA.", "COLUMN"),
]
ImageSize = Annotated[int | None, option("Resize a folder's images to this square.", "PIXELS")]

Header = Annotated[
    bool | None,
    option("Whether the table starts with names. Default: detect.", None, "--header/--no-header"),
]
Separator = Annotated[str | None, option("A character, tab or space. Default: detect.", "MARK")]
Decimal = Annotated[str | None, option("The decimal mark, '.' or ','. Default: detect.", "MARK")]
Encoding = Annotated[str | None, option("The text encoding. Default: detect.", "NAME")]
SkipRows = Annotated[int, option("Lines to skip at the top of a table.", "COUNT")]
