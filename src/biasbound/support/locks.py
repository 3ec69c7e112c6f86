"""File locks that the operating system releases when their process dies, however it dies."""

import errno
import fcntl
import hashlib
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import IO

# From NFS without its lock daemon, from Lustre without `flock`, and from Cray's DVS.
_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)
_SECONDS_BETWEEN_TRIES = 0.05


def try_lock(path: Path, patience: float = 0) -> IO[bytes] | None:
    """The lock, held until it is closed or dropped; `None` if another holder keeps it so long."""
    deadline = time.monotonic() + patience
    while (lock := _lock_once(path)) is None and time.monotonic() < deadline:
        time.sleep(_SECONDS_BETWEEN_TRIES)
    return lock


def _lock_once(path: Path) -> IO[bytes] | None:
    try:
        return _flock(path)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    # A marker file would do, but no other machine could tell when its process has died.
    warnings.warn(
        "this file system has no locks, so only processes on this machine are kept apart",
        stacklevel=1,
    )
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    return _flock(Path(tempfile.gettempdir(), f"biasbound-{os.getuid()}-{name}.lock"))


def _flock(path: Path) -> IO[bytes] | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        file.close()
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return None
        raise
    return file
