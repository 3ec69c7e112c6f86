"""Carry out one order, in the job's own process."""

import os
import pkgutil
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from biasbound.errors import ArtifactError
from biasbound.pipeline.atomic import PARTIAL_PREFIX
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.digests import content_digest, folder_digests
from biasbound.pipeline.fingerprint import code_fingerprint
from biasbound.pipeline.provenance import provenance
from biasbound.pipeline.receipts import (
    RECEIPT,
    artifact_digest,
    intact_receipt,
    made_from,
    read_receipt,
    write_receipt,
    write_stamp,
)
from biasbound.pipeline.records import Record, read_record, write_record

_ATTEMPT = ".attempt.json"  # the key and inputs of work that has begun and not ended


def run_order(path: Path, threads: int, memory_mb: int) -> None:
    order = {**read_record(path), "memory_mb": memory_mb}
    folder = Path(order["folder"])
    _check_unchanged_since_planned(order)
    inputs = {label: _input_digest(Path(source)) for label, source in order["inputs"].items()}
    receipt = None if order["execution"]["force"] else intact_receipt(folder, order["key"])
    # An input that was rebuilt with the same content is no reason to work again.
    if receipt is None or not made_from(receipt, inputs):
        receipt = _make(order, folder, inputs, threads)
    write_stamp(folder, receipt)


def call_entry(entry: str, job: JobContext, is_report: bool) -> None:
    function = pkgutil.resolve_name(entry)
    if is_report:
        from biasbound.report.sheet import fill_sheet

        fill_sheet(job, function)
    else:
        function(job)


def _make(order: Record, folder: Path, inputs: dict[str, str], threads: int) -> Record:
    attempt = {"key": order["key"], "inputs": inputs}
    _prepare_folder(folder, attempt, keep_files=order["is_dataset"])
    execution = order["execution"]
    job = JobContext(
        rule=order["rule"],
        folder=folder,
        settings=order["settings"],
        inputs={label: Path(source) for label, source in order["inputs"].items()},
        device=execution["device"],
        threads=threads,
        memory_mb=order["memory_mb"],
        hints=order["hints"],
        part=range(*order["part"]) if order["part"] else None,
        other_parts=_other_parts(folder, attempt)
        if order["part"] and not execution["force"]
        else (),
    )
    with _own_gpu(execution):
        started = time.monotonic()
        call_entry(order["entry"], job, order["is_report"])
        seconds = time.monotonic() - started
    receipt = {
        **{field: order[field] for field in ("rule", "name", "key", "recipe", "settings")},
        "inputs": inputs,
        "files": folder_digests(folder),
        "provenance": provenance(execution["commit"], seconds, threads),
    }
    write_receipt(folder, receipt)
    (folder / _ATTEMPT).unlink()
    return receipt


def _check_unchanged_since_planned(order: Record) -> None:
    """A queued job imports the code as it is now, which its key may no longer describe."""
    if code_fingerprint(order["entry"], *order["code"]) != order["code_key"]:
        changed = "its code"
    elif [content_digest(Path(file)) for file in order["files"]] != order["files_key"]:
        changed = " or ".join(order["files"])
    else:
        return
    raise ArtifactError(f"{changed} changed after this job was planned: run snakemake again")


def _input_digest(folder: Path) -> str:
    receipt = read_receipt(folder)
    if receipt is None:
        raise ArtifactError(f"the input {folder} has no receipt: run snakemake again to rebuild it")
    return artifact_digest(receipt)


def _prepare_folder(folder: Path, attempt: Record, keep_files: bool) -> None:
    """Empty it, unless it holds a dataset or an interrupted attempt at this very work."""
    if folder.exists() and not keep_files and _read_attempt(folder) != attempt:
        shutil.rmtree(folder)
    (folder / RECEIPT).unlink(missing_ok=True)
    for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
        leftover.unlink()
    write_record(folder / _ATTEMPT, "attempt", attempt)


def _read_attempt(folder: Path) -> Record | None:
    with suppress(ArtifactError):
        return read_record(folder / _ATTEMPT)
    return None


def _other_parts(folder: Path, attempt: Record) -> tuple[Path, ...]:
    def is_same_work(other: Path) -> bool:
        receipt = read_receipt(other)
        return (
            receipt["inputs"] == attempt["inputs"] if receipt else _read_attempt(other) == attempt
        )

    others = (other for other in sorted(folder.parent.iterdir()) if other != folder)
    return tuple(filter(is_same_work, others))


@contextmanager
def _own_gpu(execution: Record) -> Iterator[None]:
    """Narrow a local GPU job to one device before torch loads. A scheduler does that itself."""
    if execution["device"] == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if execution["device"] == "cpu" or not execution["gpus"]:
        yield
        return
    from biasbound.pipeline.gpus import Gpu, gpu_slot

    gpus = [Gpu(*gpu) for gpu in execution["gpus"]]
    with gpu_slot(gpus, execution["jobs_per_gpu"], Path(execution["gpu_locks"])) as gpu:
        os.environ["CUDA_DEVICE_ORDER"] = execution["device_order"]
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu.selector
        yield
