"""Running commands with no GPU, dataset host or Slurm in reach."""

import os
import subprocess
from pathlib import Path

from tests.workflow import warm_snakemake

ROOT = Path(__file__).parents[2]
TINY = "workflow/presets/tiny.yaml"


def environment(**changes):
    """No GPU, no dataset host, and no Slurm but one that the test itself has started."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "SBATCH_"))}
    isolated = {
        "BIASBOUND_MIRROR": "no-mirror",
        "CUDA_VISIBLE_DEVICES": "",
        "SLURM_CONF": os.devnull,
    }
    return {k: str(v) for k, v in {**inherited, **isolated, **changes}.items() if v is not None}


def run(*command, folder=None, succeeds=True, **variables):
    """Return all that the command printed."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout


def snakemake(folder, *arguments, succeeds=True, **variables):
    status, output = warm_snakemake.run(arguments, folder, environment(**variables))
    assert (status == 0) == succeeds, output
    return output


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
