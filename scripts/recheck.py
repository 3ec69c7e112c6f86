"""Check the reference's certificates again: python -m scripts.recheck."""

import sys
from pathlib import Path

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.layout import DATASETS, REFERENCE, find
from biasbound.pipeline.reference import MANIFEST, Manifest
from biasbound.studies.bounds.recheck import from_terms, from_weights
from biasbound.support.records import read_typed
from biasbound.tasks.registry import load_task

if __name__ == "__main__":
    with plain_failures():
        reference = find(REFERENCE, Path(__file__).parents[1])
        config = read_typed(reference / MANIFEST, Manifest).config
        by_terms = list(from_terms(reference))
        row = config["tasks"][config["bounds"]["task"]]
        options = {key: value for key, value in row["options"].items() if value is not None}
        task = load_task(row["loader"], data_dir=DATASETS, **options)
        by_weights = list(from_weights(reference, task, config["bounds"]))
    for what, stated, found, agrees in [*by_weights, *(each for each in by_terms if not each[3])]:
        print(f"{'pass' if agrees else 'FAIL'}  {what}: stated {stated:.4f}, found {found:.4f}")
    print(
        f"{sum(each[3] for each in by_terms):,} of {len(by_terms):,} bounds follow from their "
        f"terms, and {sum(each[3] for each in by_weights)} of {len(by_weights)} were proved again "
        "from the weights and the data."
    )
    sys.exit(not (by_weights and all(each[3] for each in by_terms + by_weights)))
