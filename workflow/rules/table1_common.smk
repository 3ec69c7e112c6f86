# Names that the rules of Table 1 share, with each other and with the studies that build on it.
from biasbound.studies.table1 import costs as table1_costs

IN_TABLE1 = [task for task in TASKS if cfg.tasks[task].table1]
WITH_DESCENT = [task for task in IN_TABLE1 if cfg.tasks[task].descent and cfg.descent.enabled]
NETWORK_RECIPE = ("width", "depth", "epochs", "batch_size", "learning_rate")
READINGS = cfg.readings
RESAMPLED = TASKS if READINGS.enabled else []
RESAMPLED_IN_TABLE1 = IN_TABLE1 if READINGS.enabled else []
RESAMPLED_DESCENTS = WITH_DESCENT if READINGS.enabled else []
AT_INFINITE_WIDTH = TASKS if cfg.infinite_width.enabled else []
ERROR_RATES = {
    task: {row["model"]: row["error"] / 100 for row in rows if row["error"] is not None}
    for task, rows in quoted("table2").items()
}
STANDARDISED = {
    task: {"task": task, "variant": "standardised"}
    for task in RESAMPLED
    if task in READINGS.standardised
}


def kernel_settings(task, most_test_points, solver):
    """The kernel space of a task, on at most so many test points."""
    caps = [cap for cap in (most_test_points, cfg.kernel.test_points) if cap]
    known = cfg.tasks[task].options.test
    bandwidth = cfg.tasks[task].bandwidth or cfg.kernel.bandwidth
    return {
        "space": {**cfg.kernel.pick("kernel", "noise"), "bandwidth": bandwidth, **solver},
        "train_points": cfg.kernel.train_points,
        # A cap that cannot bind is none, so that two uses of one law share their job.
        "test_points": None if not caps or (known and min(caps) >= known) else min(caps),
    }


def network_parts(task):
    """The jobs that train a task's networks, by label."""
    count, size = cfg.network.count, store.hardware.networks_per_job
    parts = (range(start, min(start + size, count)) for start in range(0, count, size))
    return {f"{part.start}-{part.stop}": {"task": task, "part": part} for part in parts}


def listed_spaces(task):
    """The jobs of the config's `spaces` on a task, by label."""
    return {
        name: {"task": task, "space": name, "name": f"{task}-{name}"}
        for name, column in cfg.space_columns.items()
        if task in IN_TABLE1 and (column.entry.tasks is None or task in column.entry.tasks)
    }


def on_each_task(jobs):
    return {f"{task}/{label}": job for task in TASKS for label, job in jobs(task).items()}


def row_settings(table1=False):
    """The rows of a report on bits. A key ignores the order of a mapping, so `rows` keeps it."""
    left_out = [task for task in TASKS if table1 and task not in IN_TABLE1]
    return {
        "titles": {task: cfg.title(task) for task in cfg.rows},
        "rows": cfg.rows,
        "notes": task_notes(task for task in cfg.rows if task not in left_out),
        "table2_only": left_out,
    }


def departures():
    """The settings that differ from the reference run's, for the tables' notes."""
    bandwidths = {task: cfg.tasks[task].bandwidth for task in TASKS}
    return {
        "kernel": [
            *cfg.kernel.departures(
                "kernel", "kernel", "bandwidth", "noise", "train_points", "test_points"
            ),
            *(f"tasks.{task}.bandwidth = {own}" for task, own in bandwidths.items() if own),
        ],
        "descent": cfg.descent.departures("descent", "optimizer", "hypotheses", "test_points"),
        "network": cfg.network.departures("network", "count", *NETWORK_RECIPE),
    }
