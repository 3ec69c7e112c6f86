"""Run one job: python scripts/run_job.py THREADS MEMORY_MB OUTPUT..."""

import sys
from pathlib import Path

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.runner import run_job

if __name__ == "__main__":
    with plain_failures():
        run_job(Path(sys.argv[3]), int(sys.argv[1]), int(sys.argv[2]))
