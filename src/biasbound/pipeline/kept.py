"""Reviewed entries by which changed code keeps the keys that it had before.

`python -m biasbound.pipeline.kept IMPORT_STRING...` prints what each counts as. The target
keep_keys asks this of an earlier commit, so the form of the answer must stay as it is.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.digests import data_digest
from biasbound.pipeline.fingerprint import reached_modules
from biasbound.support.errors import SettingError
from biasbound.support.records import typed

OURS = Path(__file__).with_name("kept_keys.yaml")  # for this package's code; it ships with it
USERS = Path("workflow/kept_keys.yaml")  # beside the Snakefile, for any other
VERSION = 1
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Kept:
    code: str  # an import string; or several, as one job loads them
    digest: str  # of that code and all that it imports
    counts_as: str
    moved_from: str | None = None


@dataclass(frozen=True)
class Refactor:
    reason: str
    since: str
    entries: list[Kept]


@dataclass(frozen=True)
class KeptFile:
    version: int = VERSION
    refactors: list[Refactor] = field(default_factory=list)


def read_kept(path: Path) -> KeptFile:
    if not path.exists():
        return KeptFile()
    try:
        content: Any = yaml.load(path.read_bytes(), _LOADER)
    except yaml.YAMLError as error:
        raise SettingError(f"{path} is not valid YAML: {error}") from None
    kept = typed(KeptFile, content, path, SettingError)
    if kept.version != VERSION:
        raise SettingError(f"{path} has format version {kept.version}: upgrade biasbound")
    return kept


def code_digest(import_string: str) -> str:
    syntax = {name: digests.syntax for name, digests in reached_modules(import_string).items()}
    return data_digest([import_string, [], syntax])


class KeptKeys:
    def __init__(self, root: Path) -> None:
        files = map(read_kept, (OURS, root / USERS))
        entries = [entry for file in files for each in file.refactors for entry in each.entries]
        self._digests = {entry.digest: entry.counts_as for entry in entries}
        self._moved = {entry.code: entry.moved_from for entry in entries if entry.moved_from}

    def code_key(self, *import_strings: str) -> str:
        """What a job's code adds to its key."""
        keys = [self._counts_as(code_digest(each)) for each in import_strings]
        return keys[0] if len(keys) == 1 else self._counts_as(data_digest(keys))

    def import_string(self, current: str) -> str:
        """As it counts among a job's settings."""
        return self._moved.get(current, current)

    def _counts_as(self, digest: str) -> str:
        return self._digests.get(digest, digest)


def _counts_as(import_strings: list[str]) -> dict[str, list[str]]:
    kept, answers = KeptKeys(Path()), {}
    for each in import_strings:
        try:
            answers[each] = [kept.code_key(each), kept.import_string(each)]
        except SettingError:  # no such module at this commit
            continue
    return answers


if __name__ == "__main__":
    print(json.dumps(_counts_as(sys.argv[1:])))
