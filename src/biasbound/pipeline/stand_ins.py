"""The reference's committed records, in place of the jobs that made them."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasbound.pipeline.digests import file_digest
from biasbound.pipeline.plan import Job
from biasbound.pipeline.receipts import Receipt
from biasbound.support.errors import ArtifactError
from biasbound.support.records import RECORD, read_record, typed

RECEIPTS = "records/provenance"


def record_folder(rule: str, name: str, key: str) -> str:
    """Within the reference."""
    return f"records/{rule}/{name}-{key}"


def stored_receipts(reference: Path) -> list[dict[str, Any]]:
    """They are stored without the digests of files, inputs and modules."""
    path = reference / RECEIPTS / RECORD
    if not path.exists():
        raise ArtifactError(
            f"from_reference needs {reference}/, which is not here. It comes with a clone of the "
            "repository, and the publish target writes it"
        )
    return list(read_record(path)["artifacts"])


class StandIns:
    def __init__(self, reference: Path) -> None:
        self._reference = reference
        self._receipts: dict[tuple[str, str], list[Receipt]] = defaultdict(list)
        digests: dict[str, dict[str, str]] = {"files": {}, "inputs": {}, "modules": {}}
        for stored in stored_receipts(reference):
            receipt = typed(Receipt, stored | digests, reference / RECEIPTS / RECORD)
            self._receipts[receipt.name, receipt.recipe].append(receipt)

    def find(self, job: Job, whole: int | None, *, any_code: bool) -> Job | None:
        """The record with this job's settings and inputs, and unless `any_code` with its key.

        For a part, it is that of the whole work, which must have `whole` items.
        """
        candidates = self._receipts.get((job.name, job.recipe), [])
        for receipt in sorted(candidates, key=lambda receipt: receipt.key != job.key):
            folder = self._reference / record_folder(receipt.rule, receipt.name, receipt.key)
            record = folder / RECORD
            if not record.exists() or not (any_code or receipt.key == job.key):
                continue
            if job.part and whole != len(read_record(record)[job.rule]):
                continue
            return Job(
                "stand-in",
                job.rule,
                job.name,
                folder,
                (record,),
                receipt.key,
                receipt.recipe,
                settings=job.settings,
                part=(0, whole) if whole else None,
                receipt=replace(receipt, files={RECORD: file_digest(record)}),
            )
        return None
