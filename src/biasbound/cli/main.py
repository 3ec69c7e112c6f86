"""The `biasbound` command, and how it ends: 0 with a result, 2 on bad input, 130 on Ctrl-C.

Little is imported before `main` runs, so that Ctrl-C is handled from the start.
"""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from biasbound.cli.output import remark
from biasbound.support.advice import as_flag, options_spelled
from biasbound.support.errors import BiasboundError

_BAD_INPUT = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    _prepare_streams()
    try:
        with _plain_interruption(), warnings.catch_warnings(), options_spelled(as_flag):
            from biasbound.cli.app import app

            warnings.showwarning = _show_warning
            app(arguments, prog_name="biasbound")
    except BiasboundError as error:
        _fail(str(error))
    except MemoryError:
        _fail("there is not enough memory; use fewer points or features")
    except OSError as error:
        _fail(f"{error.filename or 'cannot write'}: {error.strerror or error}")


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # closed by the caller
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):  # a name that the locale cannot spell
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def _plain_interruption() -> Iterator[None]:
    """A library that is interrupted while it loads may raise any error in Ctrl-C's place."""
    received = []

    def interrupt(*_: Any) -> None:
        received.append(True)
        raise KeyboardInterrupt

    if (earlier := signal.getsignal(signal.SIGINT)) is signal.default_int_handler:
        with suppress(ValueError):  # only the main thread has signals
            signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException as error:
        status = error.code if isinstance(error, SystemExit) else None
        if status == 0 or not (received or status == _INTERRUPTED):  # typer's answer to Ctrl-C
            raise
        remark("biasbound", ["interrupted"])
        raise SystemExit(_INTERRUPTED) from None
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, earlier)


def _show_warning(message: Warning | str, *_origin: Any, **_more: Any) -> None:
    remark("warning", [str(message)])


def _fail(message: str) -> NoReturn:
    remark("biasbound: error", [message])
    try:
        sys.stdout.flush()
    except OSError:  # a full disk: Python would try again at exit, and change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise SystemExit(_BAD_INPUT) from None
