"""Where the workflow keeps things. What it writes is relative to the working directory."""

from pathlib import Path

DATA = Path("data")
DATASETS = DATA / "datasets"
ARTIFACTS = DATA / "artifacts"
PRIVATE = DATA / "private"  # left out of snapshots: trial runs, and all that saw users' data
BORROWED = DATA / "from_reference"  # made from the reference's records; apart, since no run's own
AREAS = (ARTIFACTS, PRIVATE, BORROWED)
RESULTS = Path("results")
TIDY = "data"  # in a run's results: the one folder that several reports write to
REFERENCE = RESULTS / "reference"
PUBLISHED = "published"  # in an artifact: files that go into the reference with its record
REPLOT = RESULTS / "replot"
STATE = Path(".snakemake/biasbound")  # caches, locks and orders; between runs it can be deleted
ORDERS = STATE / "orders.json"


def find(path: Path | str, root: Path) -> Path:
    """What the workflow reads: in the working directory, or else in `root`, the Snakefile's."""
    return root / path if not Path(path).exists() and (root / path).exists() else Path(path)
