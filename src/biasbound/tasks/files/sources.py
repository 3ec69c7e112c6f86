"""A user's file as bytes that can be read more than once, and what format they are in."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from biasbound.support.errors import DataError
from biasbound.tasks.class_folders import list_class_folders
from biasbound.tasks.files import limits

STANDARD_INPUT = "-"
_GZIP = b"\x1f\x8b"
_SIGNATURES = {
    "npz": rb"PK\x03\x04|PK\x05\x06",
    "npy": rb"\x93NUMPY",
    "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]",
}
_UNSUPPORTED = {
    "an Excel workbook": rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(\[Content_Types\]|xl/|docProps/)",
    "an OpenDocument file": rb"PK\x03\x04.*opendocument",
    "a Parquet file": rb"PAR1[\0-\x1f]",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a pickle, which could run code and is never opened": rb"\x80[\x02-\x05]|PK\x03\x04.*data\.pkl",
    "a single image; give the folder that has one subfolder a class": rb"\x89PNG|\xff\xd8\xff",
    "compressed with something other than gzip": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "a Git LFS pointer; run `git lfs pull`": rb"version https://git-lfs",
}


class Source:
    """A file, gzipped or not, or a pipe, whose content is kept because it comes only once."""

    def __init__(self, path: str | Path, limit: int = limits.ARRAY_BYTES) -> None:
        self.path, self.limit = Path(path), limit
        self.name = "standard input" if str(path) == STANDARD_INPUT else str(path)
        self._piped: bytes | None = None
        with self._naming_failures():
            if str(path) == STANDARD_INPUT:
                if sys.stdin is None or sys.stdin.closed:
                    raise DataError("standard input is closed; give a file instead of -")
                self._piped = self._drain(sys.stdin.buffer)
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._piped = self._drain(pipe)
            self.size = self.path.stat().st_size if self._piped is None else len(self._piped)
        limits.check_size(self.size, limit, self.name)
        with self.open() as file:
            self.head = file.read(512)
        if not self.head:
            raise DataError(f"{self.name} is empty")

    @property
    def format(self) -> str:
        """One of npz, npy, idx and text, by content: file names are often wrong."""
        for what, signature in _UNSUPPORTED.items():
            if re.match(signature, self.head, re.DOTALL):
                raise DataError(f"{self.name} is {what}. Save the data as CSV or NPZ")
        matches = (name for name, start in _SIGNATURES.items() if re.match(start, self.head))
        return next(matches, "text")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._naming_failures():
            stream = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
            with stream:
                is_gzipped = stream.read(2) == _GZIP
                stream.seek(0)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if is_gzipped else stream

    def _drain(self, pipe: IO[bytes]) -> bytes:
        content = io.BytesIO()
        while block := pipe.read(limits.MIB):
            content.write(block)
            limits.check_size(content.tell(), min(self.limit, limits.TABLE_BYTES), self.name)
        return content.getvalue()

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise DataError(f"{self.name} does not exist") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"{self.name} is damaged or cut short: {error}") from None
        except OSError as error:
            raise DataError(f"{self.name} cannot be read: {error.strerror or error}") from None


def idx_labels_path(images: Path) -> Path | None:
    """The labels beside an IDX file, by MNIST's naming: images-idx3 becomes labels-idx1."""
    name = re.sub(r"idx\d", "idx1", re.sub(r"images(?!.*images)", "labels", images.name))
    stem = name.removesuffix(".gz")
    siblings = (images.with_name(option) for option in (name, stem, f"{stem}.gz"))
    return next((path for path in siblings if "images" in images.name and path.is_file()), None)


def source_files(path: str | Path) -> list[Path]:
    """Every file whose content decides what is read from `path`."""
    path = Path(path)
    if path.is_dir():
        return sorted(filter(Path.is_file, list_class_folders(path).files))
    labels = idx_labels_path(path) if Source(path).format == "idx" else None
    return [path, labels] if labels else [path]
