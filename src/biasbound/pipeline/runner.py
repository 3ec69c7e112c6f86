"""Carry out one order, in the job's own process."""

import os
import pkgutil
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from biasbound.pipeline.code_guard import only_planned_code
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.digests import files_digest, folder_digests
from biasbound.pipeline.locks import gpu_slot, sole_writer
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.provenance import provenance
from biasbound.pipeline.receipts import (
    artifact_digest,
    intact_receipt,
    made_from,
    read_receipt,
    write_receipt,
    write_stamp,
)
from biasbound.support.atomic import PARTIAL_PREFIX
from biasbound.support.devices import resolve_device
from biasbound.support.errors import ArtifactError, ResourceError
from biasbound.support.gpus import Gpu, device_order
from biasbound.support.records import Record, read_record, write_record

_ATTEMPT = ".attempt.json"  # the key and inputs of work that has begun and not ended


def run_order(folder: Path, threads: int, memory_mb: int) -> None:
    run = read_orders()
    if (order := run["jobs"].get(str(folder))) is None:
        raise ArtifactError(f"a later run has started, and it has no use for {folder}")
    forced = str(folder) in run["forced"]
    with sole_writer(folder):
        inputs = {label: _input_digest(Path(source)) for label, source in order["inputs"].items()}
        receipt = None if forced else intact_receipt(folder, order["key"])
        # An input that was rebuilt with the same content is no reason to work again.
        if receipt is None or not made_from(receipt, inputs):
            job = _begin(order, folder, inputs, forced, threads, memory_mb)
            receipt = _work(run, order, job, inputs)
            write_receipt(job.folder, receipt)
            put_in_place(job.folder, folder)
        write_stamp(folder, receipt)


def call_entry(entry: str, job: JobContext, is_report: bool) -> None:
    function = pkgutil.resolve_name(entry)
    if is_report:
        from biasbound.report.sheet import draw_report

        draw_report(function, job.folder, job.settings, job.inputs)
    else:
        function(job)


def unfinished(folder: Path) -> Path:
    """Where the work on `folder` is done. Snapshots leave it out; a later attempt resumes it."""
    return folder.with_name(PARTIAL_PREFIX + folder.name)


def put_in_place(workplace: Path, folder: Path) -> None:
    if workplace != folder:
        if folder.exists():
            shutil.rmtree(folder)
        workplace.rename(folder)
    (folder / _ATTEMPT).unlink(missing_ok=True)


def _begin(
    order: Record, folder: Path, inputs: dict[str, str], forced: bool, threads: int, memory_mb: int
) -> JobContext:
    attempt = {"key": order["key"], "inputs": inputs}
    # A dataset stays where it is, since users put its files there by hand.
    workplace = folder if order["is_dataset"] else unfinished(folder)
    if workplace != folder:
        if workplace.exists() and (forced or _read_attempt(workplace) != attempt):
            shutil.rmtree(workplace)
        write_record(workplace / _ATTEMPT, "attempt", attempt)
    for leftover in workplace.glob(f"{PARTIAL_PREFIX}*"):
        leftover.unlink()
    return JobContext(
        rule=order["rule"],
        folder=workplace,
        settings=order["settings"],
        inputs={label: Path(source) for label, source in order["inputs"].items()},
        device=order["device"],
        threads=threads,
        memory_mb=memory_mb,
        hints=order["hints"],
        part=range(*order["part"]) if order["part"] else None,
        other_parts=_other_parts(workplace, attempt) if order["part"] and not forced else (),
    )


def _work(run: Record, order: Record, job: JobContext, inputs: dict[str, str]) -> Record:
    with _device(job.device, run), only_planned_code(order["modules"]):
        started = time.monotonic()
        call_entry(order["entry"], job, bool(order["targets"]))
        seconds = time.monotonic() - started
    if files_digest(map(Path, order["files"])) != order["files_key"]:
        raise ArtifactError(
            f"the data of {order['name']} changed after this job was planned: run snakemake again"
        )
    return {
        **{field: order[field] for field in ("rule", "name", "key", "recipe", "settings")},
        "inputs": inputs,
        "files": folder_digests(job.folder),
        "modules": {name: syntax for name, (_, syntax) in order["modules"].items()},
        "provenance": provenance(run["commit"], seconds, job.threads),
    }


def _input_digest(folder: Path) -> str:
    receipt = read_receipt(folder)
    if receipt is None:
        raise ArtifactError(f"the input {folder} has no receipt: run snakemake again to rebuild it")
    return artifact_digest(receipt)


def _read_attempt(folder: Path) -> Record | None:
    with suppress(ArtifactError):
        return read_record(folder / _ATTEMPT)
    return None


def _other_parts(workplace: Path, attempt: Record) -> tuple[Path, ...]:
    def is_same_work(other: Path) -> bool:
        begun = read_receipt(other) or _read_attempt(other) or {}
        return attempt.items() <= begun.items()

    others = (other for other in sorted(workplace.parent.iterdir()) if other != workplace)
    return tuple(filter(is_same_work, others))


@contextmanager
def _device(device: str, run: Record) -> Iterator[None]:
    """Narrow the job to its own GPU, or none, before torch loads. A scheduler does that itself."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield
    elif not run["gpus"]:
        _require_gpu()
        yield
    else:
        with gpu_slot([Gpu(*gpu) for gpu in run["gpus"]], run["jobs_per_gpu"]) as gpu:
            os.environ.update(CUDA_DEVICE_ORDER=device_order(), CUDA_VISIBLE_DEVICES=gpu.selector)
            _require_gpu()
            yield


def _require_gpu() -> None:
    try:
        resolve_device("cuda")
    except ResourceError:
        raise ResourceError(
            f"this job was planned for a GPU, but on {socket.gethostname()} torch finds none that "
            "it can use. Check the driver, and on a cluster the partition and the GPU request; "
            "or set execution.device to cpu"
        ) from None
