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
Delta = Annotated[float, option("The chance that the bound fails.", "CHANCE")]
Device = Annotated[str, option("auto, cpu, cuda or cuda:N.", "NAME")]
Censor = Annotated[
    float,
    option("Share of the highest losses that the fit only counts, against outliers.", "SHARE"),
]
