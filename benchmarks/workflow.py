"""How long `snakemake` takes when it has little to do.

For the paper's run with nothing to do, the artifacts are forged in a temporary folder: real
receipts for placeholder files. Table 1 at a new target comes from the reference's records.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.digests import file_digest
from biasbound.pipeline.orders import read_orders
from biasbound.pipeline.plan import Job, Plan
from biasbound.pipeline.receipts import Receipt, provenance, write_receipt
from biasbound.pipeline.runner import write_stamp
from biasbound.pipeline.task_sources import expected_size
from biasbound.report.contents import SheetRecord, TableItem
from biasbound.studies.config import Config
from biasbound.support.records import RECORD, write_record

REPOSITORY = Path(__file__).resolve().parents[1]
SNAKEMAKE = (sys.executable, "-m", "snakemake")
OURS = ("--snakefile", str(REPOSITORY / "Snakefile"))
PLACEHOLDER = TableItem(name="", caption="", columns=[], notes=[], rows=[], numeric=[])


def forge(plan: Plan, with_data: bool) -> None:
    digests: dict[Job, str] = {}
    for job in plan.jobs:
        files = [job.folder / RECORD]
        write_record(files[0], job.rule, SheetRecord("", [replace(PLACEHOLDER, name=job.name)]))
        if job.kind == "report":
            files += job.outputs
            for output in job.outputs:
                output.touch()
        if with_data and job.rule == "task":
            files.append(job.folder / "task.npz")
            train, test, features = expected_size(parse_config(plan.config, Config), job.task)
            with files[-1].open("wb") as file:
                file.truncate(4 * (train + test) * features)
        inputs = {label: digests[upstream] for label, upstream in plan.inputs(job).items()}
        made = {os.path.relpath(file, job.folder): file_digest(file) for file in files}
        names = job.rule, job.name, job.key, job.recipe
        receipt = Receipt(*names, {}, inputs, made, {}, provenance(None, 0, 1))
        write_receipt(job.folder, receipt)
        if job.kind != "report":
            write_stamp(job.folder, receipt)
        digests[job] = receipt.digest


def timed(folder: Path, *arguments: str, expected: str) -> tuple[float, float]:
    """Wall and CPU time. Should a job want a dataset, it finds an empty mirror."""
    environment = {**os.environ, "BIASBOUND_MIRROR": str(folder / "no-mirror")}
    wall, cpu = time.perf_counter(), sum(os.times()[2:4])
    result = subprocess.run(
        [*SNAKEMAKE, "--cores", "all", *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    if result.returncode or expected not in result.stderr:
        sys.exit(f"the run did not go as expected:\n{result.stderr}")
    return time.perf_counter() - wall, sum(os.times()[2:4]) - cpu


def new_target(folder: Path) -> tuple[float, float]:
    folder.mkdir()
    preset = str(REPOSITORY / "workflow/presets/svhn-sample.yaml")
    changes = ("from_reference=true", "tasks={mnist: {target: 0.002}}")
    options = ("table1", *OURS, "--configfile", preset, "--config", *changes)
    return timed(folder, *options, expected="draw_table1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--small", action="store_true", help="leave out the tasks' large files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        here = Path(scratch)
        timed(here, "superseded", *OURS, expected="superseded")  # for its orders
        plan = read_orders().plan
        forge(plan, with_data=not arguments.small)
        time.sleep(2)  # digests of younger files are not remembered
        (here / "empty").mkdir()
        (here / "empty/Snakefile").write_text('rule all:\n    input: "Snakefile"\n')

        def no_op(folder: Path, *options: str, repeats: int) -> tuple[float, float]:
            return min(timed(folder, *options, expected="Nothing to be") for _ in range(repeats))

        count = len(plan.jobs)
        times = {
            "Snakemake alone, an empty workflow": no_op(here / "empty", repeats=arguments.repeats),
            f"{count} jobs, first look (hashes every file)": no_op(
                here, "all", "beyond", *OURS, repeats=1
            ),
            f"{count} jobs, no-op": no_op(here, "all", "beyond", *OURS, repeats=arguments.repeats),
            "Table 1 at a new target, from the reference": new_target(here / "clone"),
        }
    alone = next(iter(times.values()))[1]
    print(f"{'':45}{'wall s':>8}{'CPU s':>8}{'CPU ratio':>11}")
    for name, (wall, cpu) in times.items():
        print(f"{name:45}{wall:8.2f}{cpu:8.2f}{cpu / alone:11.2f}")


if __name__ == "__main__":
    main()
