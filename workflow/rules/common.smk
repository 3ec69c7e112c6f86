# Names that several topics' rules share.
from biasbound.pipeline.config.bits import ZOO_EPOCHS

TASKS = [task for task in cfg.rows if task in cfg.enabled_tasks]
IN_TABLE1 = [task for task in TASKS if cfg.tasks[task].table1]
WITH_DESCENT = [task for task in IN_TABLE1 if cfg.tasks[task].descent and cfg.descent.enabled]
WITH_DROPOUT = [task for task in TASKS if cfg.tasks[task].dropout]
WITH_MODELS = [
    task
    for task in TASKS
    if cfg.tasks[task].models or (cfg.tasks[task].loader and task in store.published["table2"])
]
NETWORK_RECIPE = ("width", "depth", "epochs", "batch_size", "learning_rate")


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


def published_beside(row):
    """A bound on the same dataset from the same kind of prior, if we know of one."""
    return store.published["drawn"].get(cfg.tasks[row.task].loader, {}).get(row.kind)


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


def zoo_models(task):
    """The jobs that train a task's models, by label."""
    return {m: {"task": task, "model": m, "name": f"{task}-{m}"} for m in cfg.tasks[task].models}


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
    noted = [task for task in cfg.rows if cfg.tasks[task].note and task not in left_out]
    return {
        "titles": {task: cfg.title(task) for task in cfg.rows},
        "rows": cfg.rows,
        "notes": {task: cfg.tasks[task].note for task in noted},
        "table2_only": left_out,
    }


def departures():
    """The settings that differ from the full run's, for the tables' notes."""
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
        "models": [
            *cfg.zoo.departures("zoo", "runs", "most_epochs"),
            *(
                f"zoo.models.{name}.epochs = {epochs} (full run: {ZOO_EPOCHS})"
                for name, model in cfg.zoo.models.items()
                if model.epochs and any(name in cfg.tasks[task].models for task in TASKS)
                if (epochs := cfg.zoo.recipe(name)["epochs"])
                not in (ZOO_EPOCHS, cfg.zoo.most_epochs)
            ),
            *cfg.dropout.departures("dropout", "rate", "masks"),
        ],
    }
