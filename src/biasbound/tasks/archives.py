"""Archives are read in memory, up to a limit. Nothing is unpacked, so none can write a file."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath

from biasbound.support.errors import DataError

_DECOMPRESSORS: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,  # an encrypted zip, or an unknown compression
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_expanded(path: Path, limit: int) -> bytes:
    """The content of a gzip, xz or plain file. Browsers and servers may have undone the gzip."""
    with _reading(path):
        with path.open("rb") as file:
            start = file.read(8)
        openers = [opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)]
        with openers[0](path) if openers else path.open("rb") as stream:
            content = stream.read(limit + 1)
    _check_size(path, len(content), limit)
    return content


def read_members(path: Path, suffix: str, limit: int) -> dict[str, bytes]:
    """The regular files of a zip or tar that end in `suffix`, sorted by name."""
    read = _zip_members if path.suffix == ".zip" else _tar_members
    with _reading(path):
        return dict(sorted(read(path, suffix, limit)))


def _zip_members(path: Path, suffix: str, limit: int) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_wanted(member.filename, suffix)]
        _check_size(path, sum(member.file_size for member in members), limit)
        for member in members:
            # The other methods expand a whole block, whatever size the member declares.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise DataError(f"{path} uses a compression other than deflate")
            with archive.open(member) as stream:
                yield str(PurePosixPath(member.filename)), stream.read(member.file_size + 1)


def _tar_members(path: Path, suffix: str, limit: int) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=BytesIO(read_expanded(path, limit)), mode="r:") as archive:
        members = [entry for entry in archive if entry.isfile() and _is_wanted(entry.name, suffix)]
        _check_size(path, sum(member.size for member in members), limit)  # sparse ones expand
        for member in members:
            if stream := archive.extractfile(member):
                yield str(PurePosixPath(member.name)), stream.read()


def _is_wanted(name: str, suffix: str) -> bool:
    """macOS adds a hidden twin of each file to the archives that it makes."""
    return name.endswith(suffix) and not name.rpartition("/")[2].startswith(".")


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise DataError(f"{path} expands to more than {limit:,} bytes, so it is not this dataset")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(f"cannot read {path}: {error}") from None
