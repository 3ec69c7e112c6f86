"""The table by which changed code keeps the keys that it had before.

`python -m biasbound.pipeline.kept IMPORT_STRING...` prints what each counts as. The target
keep_keys asks this of an earlier commit, so the form of the answer must stay as it is.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.fingerprint import reached_modules
from biasbound.support.atomic import write_text
from biasbound.support.errors import SettingError
from biasbound.support.records import data_digest, typed

OURS = Path(__file__).with_name("kept_keys.yaml")  # for this package's code; it ships with it
USERS = Path("workflow/kept_keys.yaml")  # beside the Snakefile, for any other
_VERSION = 2
_DIGEST_LENGTH = 16
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_HEADER = """\
# `snakemake keep_keys` rewrites this file. A row says: while this code has this digest, keys hold
# this token. So a changed row claims that the code's results have not changed, and a false claim
# serves stale results. Delete the row of code whose results change. See docs/workflow.md.
"""


@dataclass(frozen=True)
class Row:
    digest: str  # of the code and all that it imports
    token: str
    first_name: str | None = None  # its import string in settings, if it has moved since

    @classmethod
    def of(cls, code: str, token: str, first_name: str) -> "Row":
        digest = code_digest(code)[:_DIGEST_LENGTH]
        return cls(digest, token, None if first_name == code else first_name)


@dataclass(frozen=True)
class KeptFile:
    code: dict[str, Row] = field(default_factory=dict)  # by import string
    # A stage with the code that it loads by name, where stored keys hold one token for them all.
    # The digest is that of their own tokens, so such a row needs no rewriting.
    together: dict[str, Row] = field(default_factory=dict)


def read_kept(path: Path) -> KeptFile:
    if not path.exists():
        return KeptFile()
    try:
        content = yaml.load(path.read_bytes(), _LOADER)
        if content["version"] == 1:
            content = _from_version_1(content)
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise SettingError(f"{path} is not a table of kept keys: {error}") from None
    if content["version"] != _VERSION:
        raise SettingError(f"{path} has format version {content['version']}: upgrade biasbound")
    return typed(KeptFile, content, path, SettingError)


def write_kept(path: Path, kept: KeptFile) -> None:
    """One line for each row, so that a diff has one for each claim."""
    lines = [f"version: {_VERSION}"]
    for section, rows in vars(kept).items():
        lines += [f"{section}:"] * bool(rows)
        for code, row in sorted(rows.items()):
            values = ", ".join(f'{name}: "{value}"' for name, value in vars(row).items() if value)
            lines.append(f"  {code}: {{{values}}}")
    write_text(path, _HEADER + "\n".join(lines) + "\n")


def code_digest(import_string: str) -> str:
    syntax = {name: digests.syntax for name, digests in reached_modules(import_string).items()}
    return data_digest([import_string, [], syntax])


class KeptKeys:
    def __init__(self, root: Path) -> None:
        files = [read_kept(path) for path in (OURS, root / USERS)]
        rows = [row for file in files for row in (*file.code.values(), *file.together.values())]
        self._tokens = {row.digest: row.token for row in rows}
        self._rows = {code: row for file in files for code, row in file.code.items()}

    def code_key(self, *import_strings: str) -> str:
        """What a job's code adds to its key."""
        tokens = [self._token(code_digest(each)) for each in import_strings]
        return tokens[0] if len(tokens) == 1 else self._token(data_digest(tokens))

    def import_string(self, current: str) -> str:
        """As it counts among a job's settings."""
        return (current in self._rows and self._rows[current].first_name) or current

    def _token(self, digest: str) -> str:
        return self._tokens.get(digest[:_DIGEST_LENGTH], digest)


def _from_version_1(log: Any) -> dict[str, Any]:
    """That was a log of refactors, in which the last entry for some code is the one that holds."""
    rows = {
        entry["code"]: Row(
            entry["digest"][:_DIGEST_LENGTH], entry["counts_as"], entry.get("moved_from")
        )
        for refactor in log["refactors"]
        for entry in refactor["entries"]
    }
    return {"version": _VERSION, "code": rows}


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
