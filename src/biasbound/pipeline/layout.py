"""Where the workflow keeps things, relative to the working directory."""

from pathlib import Path

DATA = Path("data")
DATASETS = DATA / "datasets"
ARTIFACTS = DATA / "artifacts"
PRIVATE = DATA / "private"  # left out of snapshots: trial runs, and all that saw users' data
RESULTS = Path("results")
REFERENCE = RESULTS / "reference"
REPLOT = RESULTS / "replot"
LOGS = Path("logs")
STATE = Path(".snakemake/biasbound")  # caches, locks and orders; between runs it can be deleted
