# Names that every study's rules may use.
from dataclasses import asdict

from biasbound.report.verdict import checks_in

TASKS = [task for task in cfg.rows if task in cfg.enabled_tasks]


def tables(report, *names):
    return [
        f"{store.results}/{report}/{name}.{end}" for name in names for end in ("csv", "md", "tex")
    ]


def figures(report, *names):
    return [f"{store.results}/{report}/{name}.{end}" for name in names for end in ("pdf", "png")]


def quoted(table):
    """Published figures by task. A row of the user's own data has none, whatever its name."""
    published = store.published[table]
    return {
        name: published[name] for name, row in cfg.tasks.items() if row.loader and name in published
    }


def task_notes(tasks):
    return {task: cfg.tasks[task].note for task in tasks if cfg.tasks[task].note}


def by_name(names):
    return {name: {"name": name} for name in names}


def reference_checks(job):
    return {"reference": list(map(asdict, checks_in(store.find("results/reference"))))}
