"""How long `snakemake` takes to find that the paper's run has nothing to do.

The artifacts are forged in a temporary folder: real receipts for placeholder files.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.digests import folder_digests
from biasbound.pipeline.job import Job
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.plans.tasks import expected_size
from biasbound.pipeline.receipts import artifact_digest, write_receipt
from biasbound.support.records import RECORD, write_record

REPOSITORY = Path(__file__).parents[1]
PLACEHOLDER = {
    "kind": "table",
    "name": "forged",
    "caption": "",
    "columns": ["Task"],
    "rows": [],
    "notes": [],
}


def forge(plan: Plan, with_data: bool) -> None:
    digests: dict[Job, str] = {}
    for job in plan.jobs:
        folder = plan.folder(job)
        write_record(folder / RECORD, job.rule, {"label": "", "items": [PLACEHOLDER]})
        if with_data and job.rule == "task":
            with (folder / "task.npz").open("wb") as file:
                file.truncate(expected_size(plan.config.tasks[job.name]).megabytes * 10**6)
        receipt = {
            **{field: getattr(job, field) for field in ("rule", "name", "key", "recipe")},
            "inputs": {label: digests[upstream] for label, upstream in job.inputs.items()},
            "files": folder_digests(folder),
            "modules": {},
            "provenance": {},
        }
        write_receipt(folder, receipt)
        digests[job] = artifact_digest(receipt)


def no_op_seconds(folder: Path) -> tuple[float, float]:
    """Wall and CPU time."""
    command = [sys.executable, "-m", "snakemake", "--cores", "1"]
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "Nothing to be done" not in result.stderr:
        sys.exit(f"the run was not a no-op:\n{result.stderr}")
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--small", action="store_true", help="leave out the tasks' large files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in ("workflow", "profiles", "envs"):
            shutil.copytree(REPOSITORY / name, name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(REPOSITORY / name, name)
        # Should the forgery not pass for fresh, its jobs fail: there is no scripts/ here.
        config = parse_config(yaml.safe_load(Path("config.yaml").read_bytes()))
        plan = Plan(config)
        forge(plan, with_data=not arguments.small)
        time.sleep(2)  # digests of younger files are not remembered
        empty = Path(scratch, "empty")
        empty.mkdir()
        (empty / "Snakefile").write_text('rule all:\n    input: "Snakefile"\n')

        def best(folder: Path) -> tuple[float, float]:
            return min(no_op_seconds(folder) for _ in range(arguments.repeats))

        times = {
            "Snakemake alone, an empty workflow": best(empty),
            f"{len(plan.jobs)} jobs, first look (hashes every file)": no_op_seconds(Path(scratch)),
            f"{len(plan.jobs)} jobs, no-op": best(Path(scratch)),
        }
    alone = next(iter(times.values()))[1]
    print(f"{'':45}{'wall s':>8}{'CPU s':>8}{'CPU ratio':>11}")
    for name, (wall, cpu) in times.items():
        print(f"{name:45}{wall:8.2f}{cpu:8.2f}{cpu / alone:11.2f}")


if __name__ == "__main__":
    main()
