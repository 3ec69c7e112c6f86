"""Update what the README and docs/ quote from the reference: python -m scripts.refresh_docs."""

from pathlib import Path

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.layout import REFERENCE
from biasbound.report.excerpts import refreshed
from biasbound.support.atomic import write_text

if __name__ == "__main__":
    with plain_failures():
        for page in [*Path().glob("README.md"), *sorted(Path("docs").glob("*.md"))]:
            before = page.read_text(encoding="utf-8")
            if (after := refreshed(before, REFERENCE)) != before:
                write_text(page, after)
                print(f"Updated {page}: read the text around its figures again.")
