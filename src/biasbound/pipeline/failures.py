"""How the workflow stops for a cause that the user can mend: a message, and no traceback."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from biasbound.errors import BiasboundError


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except BiasboundError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _stop(f"{error.strerror}. Free some disk space and run again; finished work is kept")


def _stop(message: str) -> None:
    print(f"biasbound: error: {message}", file=sys.stderr)
    raise SystemExit(2) from None
