"""The bytes of a URL or a mirror's file, with limits on their number and on the wait."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

import requests

from biasbound.support.progress import progress

# A host must deliver one block in each period of patience, which ends slow drips and hangs alike.
PATIENCE_SECONDS = 30.0
_BLOCK_BYTES = 1 << 15
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class TransferError(Exception):
    """One source failed. `passing` says that another attempt may succeed."""

    def __init__(self, cause: str, *, passing: bool = False) -> None:
        super().__init__(cause)
        self.passing = passing


def read_blocks(source: str | Path, label: str, most_bytes: int) -> Generator[bytes, None, None]:
    if isinstance(source, Path):
        return _file_blocks(source, most_bytes)
    return _Request(source, most_bytes).blocks(label)


def _file_blocks(path: Path, most_bytes: int) -> Generator[bytes, None, None]:
    try:
        if not path.is_file():
            raise TransferError("there is no such file")
        _check_size(path.stat().st_size, most_bytes)
        with path.open("rb") as file:
            yield from iter(partial(file.read, 1 << 20), b"")
    except OSError as error:
        raise TransferError(f"cannot read it: {error.strerror}") from None


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TransferError(f"it has more than {most_bytes:,} bytes, so it is not this file")


class _Request:
    """A thread receives while the caller keeps the time: a socket's timeout never ends a drip."""

    def __init__(self, url: str, most_bytes: int) -> None:
        self.url, self.most_bytes = url, most_bytes
        self.arrivals: SimpleQueue[bytes | Exception] = SimpleQueue()
        self.response: requests.Response | None = None
        self.announced: int | None = None
        self.abandoned = False

    def blocks(self, label: str) -> Generator[bytes, None, None]:
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            deadline, received = time.monotonic() + PATIENCE_SECONDS, 0
            block = self._next(deadline)
            with progress(label, self.announced) as advance:
                while block:
                    yield block
                    advance(len(block))
                    if (received := received + len(block)) >= _BLOCK_BYTES:
                        deadline, received = time.monotonic() + PATIENCE_SECONDS, 0
                    block = self._next(deadline)
        finally:
            self.abandoned = True
            if self.response is not None:
                with suppress(AttributeError, OSError, RuntimeError, ValueError):
                    self.response.raw.shutdown()  # wakes the thread, unless it has ended

    def _next(self, deadline: float) -> bytes:
        try:
            arrival = self.arrivals.get(timeout=max(deadline - time.monotonic(), 0))
        except Empty:
            cause = f"timed out: under {_BLOCK_BYTES:,} bytes came in {PATIENCE_SECONDS:g} s"
            raise TransferError(cause, passing=True) from None
        if isinstance(arrival, Exception):
            raise _explained(arrival)
        return arrival

    def _receive(self) -> None:
        try:
            with requests.get(
                self.url,
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=2 * PATIENCE_SECONDS,
                hooks={"response": lambda response, **_: setattr(self, "response", response)},
            ) as response:
                self._relay(response)
            self.arrivals.put(b"")
        except Exception as error:  # raised again in the caller's thread
            self.arrivals.put(error)

    def _relay(self, response: requests.Response) -> None:
        if (status := response.status_code) != 200:
            raise TransferError(f"HTTP status {status}", passing=status in _PASSING_STATUSES)
        if (length := response.headers.get("Content-Length", "")).isdecimal():
            self.announced = int(length)
            _check_size(self.announced, self.most_bytes)
        size = 0
        for block in response.iter_content(_BLOCK_BYTES):
            if self.abandoned:
                return
            _check_size(size := size + len(block), self.most_bytes)
            self.arrivals.put(block)


def _explained(error: Exception) -> TransferError:
    if isinstance(error, TransferError):
        return error
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError("the connection closed before the end of the file", passing=True)
    root: BaseException = error
    while deeper := root.__cause__ or root.__context__:
        root = deeper
    passing = isinstance(error, requests.ConnectionError | requests.Timeout)
    return TransferError(f"{type(error).__name__}: {root}", passing=passing)
