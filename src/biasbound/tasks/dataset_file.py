"""One file of a dataset: where it comes from, and how to tell that a copy is right."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from biasbound.support.errors import DataError
from biasbound.tasks.archives import read_expanded, read_members


@dataclass(frozen=True)
class DatasetFile:
    """A copy is right if it has one of the `checksums`, or if it expands to the right `content`."""

    name: str
    hosts: tuple[str, ...]  # URLs of folders that hold `name`, tried in order
    most_bytes: int  # neither a download nor what it expands to may be larger
    checksums: tuple[str, ...] = ()  # of known copies, each as "algorithm:digest"
    content: str | None = None  # as `content_digest` gives it
    members: str | None = None  # in a zip or tar, the suffix of the members that count
    other_names: tuple[str, ...] = ()  # of repacked copies
    other_folders: tuple[str, ...] = ()  # in a mirror, besides the dataset's own
    top_folder: str = ""  # of the members, with its slash, which a flat archive may leave out

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.other_names

    def content_digest(self, path: Path) -> str:
        """A SHA-256 that ignores compression, dates, and the order of an archive's members."""
        if self.members is None:
            return _sha256(read_expanded(path, self.most_bytes))
        members = read_members(path, self.members, self.most_bytes)
        top = "" if any("/" in name for name in members) else self.top_folder
        listing = "".join(f"{_sha256(part)}  {top}{name}\n" for name, part in members.items())
        return _sha256(listing.encode(errors="surrogateescape"))

    def fault(self, path: Path) -> str | None:
        """Why `path` is not a right copy, or None if it is."""
        try:
            if any(_has_checksum(path, checksum) for checksum in self.checksums):
                return None
            if self.content is not None and self.content_digest(path) == self.content:
                return None
            reason = "its checksum is wrong"
        except DataError as error:
            reason = str(error).replace(str(path), "it")
        except OSError as error:
            return f"cannot read it: {error.strerror}"
        if _is_web_page(path):
            return "it is a web page, such as a login or error page, and not the file"
        return reason


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _has_checksum(path: Path, checksum: str) -> bool:
    import pooch

    algorithm, _, digest = checksum.partition(":")
    return pooch.file_hash(str(path), algorithm) == digest


def _is_web_page(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(256).lstrip().startswith(b"<")
    except OSError:
        return False
