"""Run one job: python -m scripts.run_job FOLDER THREADS MEMORY_MB."""

import sys
from pathlib import Path

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.runner import run_order

if __name__ == "__main__":
    with plain_failures():
        run_order(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
