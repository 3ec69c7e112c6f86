"""Running commands with no GPU, dataset host or Slurm in reach."""

import os
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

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


def snakemake(folder, *arguments, **options):
    # A fake GPU comes with a fake torch, which the server would not load.
    python = sys.executable if options.get("CUDA_VISIBLE_DEVICES") else _warm_python()[0]
    return run(python, "-m", "snakemake", *arguments, folder=folder, **options)


@cache
def _warm_python():
    """A program in place of Python, and its server, which ends when the tests do."""
    folder, script = tempfile.mkdtemp(), str(Path(__file__).with_name("warm_python.py"))
    server = subprocess.Popen(
        [sys.executable, "-P", script, "serve", folder],
        env=environment(PYTHONPATH=None),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert server.stdout.readline() == b"ready\n"
    call = shlex.join([sys.executable, "-IS", script, "call", folder])
    return write_program(Path(folder, "python"), f'exec {call} "$@"'), server


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path
