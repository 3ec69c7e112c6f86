"""The `biasbound` command, and how it ends: 0 with a result, 2 on bad input, 130 on Ctrl-C.

Each command imports NumPy and torch only once it runs, so that --help answers at once.
"""

import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from biasbound import __version__
from biasbound.cli.commands import bits, certify, tail
from biasbound.cli.output import remark, say
from biasbound.support.errors import BiasboundError

_BAD_INPUT = 2
_INTERRUPTED = 130

app = typer.Typer(
    help="Inductive bias in bits, and certified test error from local sparsity.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (bits.bits, tail.tail, certify.certify):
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


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the locale cannot spell
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="biasbound")
    except BiasboundError as error:
        _fail(str(error))
    except MemoryError:
        _fail("there is not enough memory; use fewer points or features")
    except OSError as error:
        _fail(f"{error.filename or 'cannot write'}: {error.strerror or error}")
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:  # typer's answer to Ctrl-C
            remark("biasbound", ["interrupted"])
        raise


def _show_warning(message: Warning | str, *_origin: Any, **_more: Any) -> None:
    remark("warning", [str(message)])


def _fail(message: str) -> NoReturn:
    remark("biasbound: error", [message])
    try:
        sys.stdout.flush()
    except OSError:  # a full disk: Python would try again at exit, and change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise SystemExit(_BAD_INPUT) from None
