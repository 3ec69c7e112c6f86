"""Redraw the reference's tables and figures from its records: python -m scripts.replot."""

from pathlib import Path

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.layout import REFERENCE, REPLOT, find
from biasbound.pipeline.reference import replot

if __name__ == "__main__":
    with plain_failures():
        changed = replot(find(REFERENCE, Path(__file__).parents[1]))
    print(f"Redrew {REFERENCE}/ into {REPLOT}/.")
    print(
        f"Tables that differ: {', '.join(map(str, changed))}"
        if changed
        else "Every table is identical."
    )
