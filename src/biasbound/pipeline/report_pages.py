"""The pages of `snakemake --report`: each table and figure with its caption, and the provenance.

They are filled from records and receipts, so they also describe artifacts that were pulled.
"""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from biasbound.pipeline.freshness import fresh_receipts
from biasbound.pipeline.job import Job
from biasbound.pipeline.layout import STATE
from biasbound.pipeline.plan import Plan
from biasbound.support.atomic import write_text
from biasbound.support.records import RECORD, Record, read_record

_TEMPLATES = Path("workflow/report")


class Page(NamedTuple):
    path: Path
    category: str
    title: str


def write_pages(plan: Plan) -> list[Page]:
    """Results that are out of date get no page: they would pass for this config's."""
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES), autoescape=True, undefined=StrictUndefined
    )
    folder = STATE / "report" / plan.config.run

    def write(category: str, template: str, name: str, /, **values: Any) -> Page:
        path, title = folder / f"{name}.html", Path(name).name
        page = templates.get_template(f"{template}.html.j2")
        write_text(path, page.render(title=title, label=plan.config.label, **values))
        return Page(path, category, title)

    fresh = fresh_receipts(plan)
    pages = []
    for job, item in _items(plan, fresh):
        name, stem = f"{job.name}/{item['name']}", plan.folder(job) / item["name"]
        if item["kind"] == "table":
            pages.append(write("Tables", "table", name, stem=stem, **item))
        elif item["kind"] == "figure":
            image = base64.b64encode(Path(f"{stem}.png").read_bytes()).decode()
            pages.append(write("Figures", "figure", name, stem=stem, image=image, **item))
    return [
        *pages,
        write("Provenance", "summary", "summary", **_summary(plan, fresh)),
        write("Provenance", "jobs", "jobs", jobs=_jobs(fresh)),
        write("Provenance", "config", "config", config=_config(plan)),
    ]


def _items(plan: Plan, fresh: Mapping[Job, Record]) -> Iterator[tuple[Job, Record]]:
    for job in fresh:
        if job.targets:
            for item in read_record(plan.folder(job) / RECORD)["items"]:
                yield job, item


def _summary(plan: Plan, fresh: Mapping[Job, Record]) -> dict[str, Any]:
    """Jobs of one run can come from several commits and machines, so each value has its count."""
    facts: dict[str, Counter[str]] = {}
    for receipt in fresh.values():
        made = receipt["provenance"]
        values = {"commit": made["commit"] or "unknown", "device": made["device"]}
        for name, value in {**values, **made["versions"]}.items():
            facts.setdefault(name, Counter())[value] += 1
    return {
        "run": plan.config.run,
        "seed": plan.config.seed,
        "facts": facts,
        "seconds": sum(receipt["provenance"]["seconds"] for receipt in fresh.values()),
        "adopted": sum("adopted" in receipt for receipt in fresh.values()),
        "missing": [job.name for job in plan.jobs if job.targets and job not in fresh],
    }


def _jobs(fresh: Mapping[Job, Record]) -> list[Record]:
    return [
        {
            **receipt["provenance"],
            "rule": job.rule,
            "name": job.name + (f" {job.part.start} to {job.part.stop - 1}" if job.part else ""),
            "key": job.key,
            "seed": job.settings.get("seed", job.settings.get("arguments", {}).get("seed", "")),
        }
        for job, receipt in fresh.items()
    ]


def _config(plan: Plan) -> str:
    # A mirror's URL can hold a password, and it changes no result.
    values = plan.config.model_dump(mode="json", exclude={"mirror"})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
