"""A receipt says what an artifact holds and what it was made from. It is written last."""

from collections.abc import Mapping
from pathlib import Path

from biasbound.pipeline.digests import data_digest, file_digest
from biasbound.support.errors import ArtifactError
from biasbound.support.records import NewerFormatError, Record, read_record, write_record

RECEIPT = ".receipt.json"
# What Snakemake watches. It only mirrors the receipt, and is set right before every run.
STAMP = ".done"
_FIELDS = {
    **dict.fromkeys(("rule", "name", "key", "recipe"), str),
    **dict.fromkeys(("inputs", "files", "modules", "provenance"), dict),
}


def write_receipt(folder: Path, receipt: Record) -> None:
    write_record(folder / RECEIPT, "receipt", receipt)


def read_receipt(folder: Path) -> Record | None:
    """`None` where there is none that can be read."""
    try:
        receipt = read_record(folder / RECEIPT)
    except NewerFormatError:
        raise
    except ArtifactError:
        return None
    is_whole = isinstance(receipt, dict) and all(
        isinstance(receipt.get(field), kind) for field, kind in _FIELDS.items()
    )
    return receipt if is_whole else None


def intact_receipt(folder: Path, key: str | None = None) -> Record | None:
    """The folder's receipt, if every file that it lists is unchanged, and it has any given key."""
    receipt = read_receipt(folder)
    if receipt is None or key not in (None, receipt["key"]):
        return None
    try:
        found = {name: file_digest(folder / name) for name in receipt["files"]}
    except OSError:
        return None
    return receipt if found == receipt["files"] else None


def artifact_digest(receipt: Record) -> str:
    return data_digest(receipt["files"])


def made_from(receipt: Record, inputs: Mapping[str, str]) -> bool:
    """Whether each of these inputs, by label, had this digest when the artifact was made."""
    return inputs.items() <= receipt["inputs"].items()


def write_stamp(folder: Path, receipt: Record) -> None:
    (folder / STAMP).write_text(artifact_digest(receipt) + "\n")
