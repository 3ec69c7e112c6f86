"""A receipt says what an artifact holds and what it was made from. It is written last."""

from collections.abc import Mapping
from pathlib import Path

from biasbound.errors import ArtifactError
from biasbound.pipeline.digests import data_digest, folder_digests
from biasbound.pipeline.records import NewerFormatError, Record, read_record, write_record

RECEIPT = ".receipt.json"
# What Snakemake watches. It only mirrors the receipt, and is set right before every run.
STAMP = ".done"
_FIELDS = {"rule", "name", "key", "recipe", "inputs", "files", "provenance"}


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
    return receipt if isinstance(receipt, dict) and receipt.keys() >= _FIELDS else None


def intact_receipt(folder: Path, key: str) -> Record | None:
    """The folder's receipt, if it has this key and every file that it lists is unchanged."""
    receipt = read_receipt(folder)
    if receipt is None or receipt["key"] != key:
        return None
    return receipt if receipt["files"].items() <= folder_digests(folder).items() else None


def artifact_digest(receipt: Record) -> str:
    return data_digest(receipt["files"])


def made_from(receipt: Record, inputs: Mapping[str, str]) -> bool:
    """Whether no input, by label, has another digest now than when the artifact was made."""
    return all(receipt["inputs"].get(label, digest) == digest for label, digest in inputs.items())


def write_stamp(folder: Path, receipt: Record) -> None:
    (folder / STAMP).write_text(artifact_digest(receipt) + "\n")
