"""Train one part of a task's networks, saving each as it finishes."""

from dataclasses import asdict
from pathlib import Path

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.digests import data_digest
from biasbound.pipeline.stages.task_file import input_task
from biasbound.support.errors import ArtifactError
from biasbound.support.progress import progress
from biasbound.support.records import Record, read_record, write_record


def run(job: JobContext) -> None:
    indices = job.part or range(0)
    networks = {}
    for index in indices:
        saved = (_read(folder, index) for folder in (job.folder, *job.other_parts))
        if network := next(filter(None, saved), None):
            networks[index] = _save(job.folder, network)
    if missing := [index for index in indices if index not in networks]:
        from biasbound.spaces.network.space import NetworkSpace

        space = NetworkSpace(**job.settings["space"], device=job.device)
        with progress(f"Networks {indices[0]} to {indices[-1]}", len(missing)) as advance:
            task, seed = input_task(job), job.settings["seed"]
            for trained in space.train(task, missing, seed, job.threads, advance=advance):
                networks[trained.index] = _save(job.folder, asdict(trained))
    print(f"Trained {len(missing)} networks and reused {len(indices) - len(missing)}.")
    job.write({"networks": [networks[index] for index in indices]})


def _path(folder: Path, index: int) -> Path:
    return folder / f"network-{index:06}.json"


def _save(folder: Path, network: Record) -> Record:
    # The digest guards a network until the part's receipt does.
    content = {"network": network, "digest": data_digest(network)}
    write_record(_path(folder, network["index"]), "network", content)
    return network


def _read(folder: Path, index: int) -> Record | None:
    try:
        saved = read_record(_path(folder, index))
        return saved["network"] if saved["digest"] == data_digest(saved["network"]) else None
    except (ArtifactError, KeyError, TypeError):
        return None
