"""How the workflow stops for a cause that the user can mend: a message, and no traceback."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from biasbound.support.errors import BiasboundError

ERROR_PREFIX = "biasbound: error: "
DISK_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_REMEDIES = {
    **dict.fromkeys(DISK_FULL, "Free some disk space"),
    **dict.fromkeys((errno.EACCES, errno.EROFS), "Check the permissions"),
}


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except BiasboundError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno not in _REMEDIES:
            raise
        place = f" ({error.filename})" if error.filename else ""
        _stop(f"{error.strerror}{place}. {_REMEDIES[error.errno]} and run again")


def _stop(message: str) -> None:
    print(ERROR_PREFIX + message, file=sys.stderr)
    raise SystemExit(2) from None
