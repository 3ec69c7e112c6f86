"""The bytes of a URL or a mirror's file, with limits on their number and on the wait."""

import re
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import requests

from biasbound.support.progress import progress

# A host must deliver one block in each period of patience, which ends slow drips and hangs alike.
PATIENCE_SECONDS = 30.0
BLOCK_BYTES = 1 << 15
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_CUT_SHORT = "the connection closed before the end of the file"

Block = tuple[int, bytes]  # with its offset in the file


class TransferError(Exception):
    """One source failed. `passing` says that another attempt may succeed."""

    def __init__(self, cause: str, *, passing: bool = False) -> None:
        super().__init__(cause)
        self.passing = passing


class TooLargeError(TransferError):
    """What the source holds is not the file that is wanted."""


def read_blocks(
    source: str | Path, label: str, most_bytes: int, start: int = 0
) -> Generator[Block, None, None]:
    """Successive blocks: from `start` if the source is a host that agrees to that, else from 0."""
    if isinstance(source, Path):
        return _file_blocks(source, most_bytes)
    return _Request(source, most_bytes, start).blocks(label)


def _file_blocks(path: Path, most_bytes: int) -> Generator[Block, None, None]:
    try:
        if not path.is_file():
            raise TransferError("there is no such file")
        _check_size(path.stat().st_size, most_bytes)
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                yield file.tell() - len(block), block
    except OSError as error:
        raise TransferError(f"cannot read it: {error.strerror}") from None


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLargeError(f"it has more than {most_bytes:,} bytes, so it is not this file")


class _Request:
    """A thread receives while the caller keeps the time: a socket's timeout never ends a drip."""

    def __init__(self, url: str, most_bytes: int, start: int) -> None:
        self.url, self.most_bytes, self.start = url, most_bytes, start
        self.arrivals: SimpleQueue[bytes | Exception] = SimpleQueue()
        self.response: requests.Response | None = None
        self.announced: int | None = None
        self.abandoned = False

    def blocks(self, label: str) -> Generator[Block, None, None]:
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            deadline, received = time.monotonic() + PATIENCE_SECONDS, 0
            block = self._next(deadline)
            with progress(label, self.announced) as advance:
                advance(offset := self.start)
                while block:
                    yield offset, block
                    offset += len(block)
                    advance(len(block))
                    if (received := received + len(block)) >= BLOCK_BYTES:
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
            cause = f"timed out: under {BLOCK_BYTES:,} bytes came in {PATIENCE_SECONDS:g} s"
            raise TransferError(cause, passing=True) from None
        if isinstance(arrival, Exception):
            raise _explained(arrival)
        return arrival

    def _receive(self) -> None:
        try:
            with self._get() as response:
                self._relay(response)
            self.arrivals.put(b"")
        except Exception as error:  # raised again in the caller's thread
            self.arrivals.put(error)

    def _get(self) -> requests.Response:
        """The rest of the file, or else all of it, in which case `start` becomes 0."""
        wanted = {"Range": f"bytes={self.start}-"} if self.start else {}
        response = requests.get(
            self.url,
            headers={"Accept-Encoding": "identity", **wanted},
            stream=True,
            timeout=2 * PATIENCE_SECONDS,
            hooks={"response": lambda response, **_: setattr(self, "response", response)},
        )
        if not wanted or _is_rest(response, self.start):
            return response
        self.start = 0
        if response.status_code in (200, *_PASSING_STATUSES):
            return response
        response.close()  # the file has shrunk, or the host refuses ranges or gets them wrong
        return self._get()

    def _relay(self, response: requests.Response) -> None:
        if (status := response.status_code) != (206 if self.start else 200):
            raise TransferError(f"HTTP status {status}", passing=status in _PASSING_STATUSES)
        headers, size = response.headers, self.start
        length = headers["Content-Range"].split("/")[1] if size else headers.get("Content-Length")
        if length and length.isdecimal():
            self.announced = int(length)
            _check_size(self.announced, self.most_bytes)
        for block in response.iter_content(BLOCK_BYTES):
            if self.abandoned:
                return
            _check_size(size := size + len(block), self.most_bytes)
            self.arrivals.put(block)
        if self.start and size < (self.announced or 0):  # a host may send less than was asked
            raise TransferError(_CUT_SHORT, passing=True)


def _is_rest(response: requests.Response, start: int) -> bool:
    """Offsets in an encoded body are not those of the decoded bytes that we keep."""
    headers = response.headers
    return (
        response.status_code == 206
        and headers.get("Content-Encoding", "identity") == "identity"
        and re.fullmatch(rf"bytes {start}-\d+/(\d+|\*)", headers.get("Content-Range", ""))
        is not None
    )


def _explained(error: Exception) -> TransferError:
    if isinstance(error, TransferError):
        return error
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError(_CUT_SHORT, passing=True)
    root: BaseException = error
    while deeper := root.__cause__ or root.__context__:
        root = deeper
    passing = isinstance(error, requests.ConnectionError | requests.Timeout)
    return TransferError(f"{type(error).__name__}: {root}", passing=passing)
