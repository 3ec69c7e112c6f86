"""The commands. Each imports NumPy and torch only once it runs, so that --help answers at once."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from biasbound import __version__
from biasbound.cli.commands import bits, certify, compare, holdout, tail
from biasbound.cli.output import say

app = typer.Typer(
    help="Inductive bias in bits, and certified test error from local sparsity.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (compare.compare, bits.bits, tail.tail, certify.certify, holdout.holdout):
    app.command()(command)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")]) -> None:
    """Write the Snakemake workflow into a folder."""
    from biasbound.cli.init import write_workflow

    written = write_workflow(folder)
    say(f"Wrote {len(written)} files to {folder}. Next:")
    quick_run = "snakemake --cores all --configfile workflow/presets/quick.yaml"
    say(f"  cd {shlex.quote(str(folder))} && {quick_run}")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"biasbound {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass
