"""Put a dataset's files in a folder, checked, from its hosts or from a mirror."""

import errno
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock, Timeout

from biasbound.support.atomic import PARTIAL_PREFIX, atomic_path
from biasbound.support.errors import DownloadError, ResourceError, SettingError
from biasbound.tasks.dataset_file import DatasetFile
from biasbound.tasks.transfer import TransferError, read_blocks

RETRY_WAITS = (1.0, 4.0)  # seconds before each further round of the sources
Source = str | Path  # a URL, or a path on this machine


def fetch_files(
    dataset: str, files: Sequence[DatasetFile], folder: Path, mirror: str | Path | None
) -> list[Path]:
    """Make `folder` hold right copies of the dataset's files, and return their paths.

    With a `mirror` (default: $BIASBOUND_MIRROR), a folder or URL that holds <dataset>/<file>, no
    other host is tried. A wrong file in `folder` is never deleted: it is renamed once a right one
    has arrived.
    """
    root = _mirror_root(mirror or os.environ.get("BIASBOUND_MIRROR"))
    return [_fetch(dataset, file, files, folder, root) for file in files]


def _fetch(
    dataset: str,
    file: DatasetFile,
    files: Sequence[DatasetFile],
    folder: Path,
    mirror: Source | None,
) -> Path:
    sources = _sources(dataset, file, mirror)
    causes: dict[Source, str] = {}
    try:
        # No lock is needed to read, so a complete folder may be read-only.
        if (copies := _copies(file, folder)) and not any(copies.values()):
            return next(iter(copies))
        with _exclusive(folder):
            copies = _copies(file, folder)  # another process may have fetched it meanwhile
            right = [path for path, fault in copies.items() if fault is None]
            wrong = {path: fault for path, fault in copies.items() if fault is not None}
            if path := right[0] if right else _download(file, sources, folder, causes):
                for other in wrong.keys() - {path}:
                    _set_aside(other)
                return path
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        tried = f" from {_shown(next(reversed(causes)))}" if causes else ""
        raise (ResourceError if is_full else DownloadError)(
            f"cannot store {file.name}{tried} in {folder}: {error.strerror or error}. Make room "
            "and allow writing there, or choose another data folder ($BIASBOUND_DATA)"
        ) from None
    lines = [f"could not get {file.name} of the dataset {dataset}:"]
    lines += [f"  {path} is wrong, and was left as it is: {fault}" for path, fault in wrong.items()]
    lines += [f"  {_shown(source)}: {cause}" for source, cause in causes.items()]
    raise DownloadError("\n".join([*lines, *_remedies(file, files, folder, mirror)]))


def _copies(file: DatasetFile, folder: Path) -> dict[Path, str | None]:
    """The copies that are there, each with its fault."""
    return {path: file.fault(path) for name in file.names if (path := folder / name).exists()}


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".download.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        print(f"Waiting for another process that downloads into {folder}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _download(
    file: DatasetFile, sources: dict[Source, str], folder: Path, causes: dict[Source, str]
) -> Path | None:
    """Try every source before any is tried again, noting in `causes` why each one failed."""
    for name in file.names:
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*-{name}"):  # of a process that was killed
            leftover.unlink()
    waiting = dict(sources)
    for attempt, wait in enumerate((0, *RETRY_WAITS), start=1):
        time.sleep(wait if waiting else 0)
        for source, name in list(waiting.items()):
            causes.pop(source, None)
            causes[source] = "interrupted"
            try:
                return _receive(file, source, folder / name)
            except TransferError as error:
                causes[source] = str(error) + (f" (attempt {attempt})" if attempt > 1 else "")
                if not error.passing:
                    del waiting[source]
                elif attempt <= len(RETRY_WAITS):
                    print(f"{_shown(source)}: {causes[source]}; will try again", file=sys.stderr)
    return None


def _receive(file: DatasetFile, source: Source, path: Path) -> Path:
    with atomic_path(path) as partial:
        blocks = read_blocks(source, f"Downloading {path.name}", file.most_bytes)
        with partial.open("wb") as output, closing(blocks):
            output.writelines(blocks)
        if fault := file.fault(partial):
            # A body without an announced length can be cut short unnoticed.
            raise TransferError(fault, passing=isinstance(source, str))
        if path.exists():
            _set_aside(path)
    return path


def _set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.rejected-{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{path} failed its check; it is kept as {kept.name}", file=sys.stderr)


def _mirror_root(mirror: str | Path | None) -> Source | None:
    if not mirror:
        return None
    if isinstance(mirror, Path) or "://" not in mirror:
        return Path(mirror).expanduser()
    try:
        url = urlsplit(mirror)
        if url.scheme == "file" and url.netloc in ("", "localhost"):
            return Path(url2pathname(url.path))
        if url.scheme in ("http", "https") and url.hostname and not url.query + url.fragment:
            return mirror.rstrip("/")
    except ValueError:
        pass
    raise SettingError(f"the mirror must be a folder or a folder's http(s) URL: {_shown(mirror)}")


def _sources(dataset: str, file: DatasetFile, mirror: Source | None) -> dict[Source, str]:
    """Where to look, in order, and the name that a copy from there gets."""
    if mirror is None:
        return {f"{host}/{quote(file.name)}": file.name for host in file.hosts}
    places = [(part, name) for part in (dataset, *file.other_folders) for name in file.names]
    if isinstance(mirror, Path):
        return {mirror / part / name: name for part, name in places}
    return {f"{mirror}/{quote(part)}/{quote(name)}": name for part, name in places}


def _remedies(
    file: DatasetFile, files: Sequence[DatasetFile], folder: Path, mirror: Source | None
) -> list[str]:
    lines = []
    if not file.hosts:
        lines.append("It has no public host: only a mirror ($BIASBOUND_MIRROR) can supply it.")
    elif mirror is not None:
        lines.append(f"A mirror is set, so {file.hosts[0]}/{file.name} was not tried.")
    lines.append(f"To supply it by hand, save it as {folder.absolute() / file.name}")
    if others := [other.name for other in files if other is not file]:
        lines.append(f"The same folder needs {', '.join(others)}.")
    return lines


def _shown(source: Source) -> str:
    """Without the user and password that a mirror's URL may hold."""
    return re.sub(r"(?<=://)[^/]*@", "", str(source))
