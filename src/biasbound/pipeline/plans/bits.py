"""The reports on inductive bias, and through them the jobs of every task."""

from collections.abc import Mapping
from typing import Any

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.job import Cost, Job, Target, report
from biasbound.pipeline.plans.kernel import KernelJobs
from biasbound.pipeline.plans.network import RECIPE, NetworkJobs
from biasbound.pipeline.plans.stage import bits_job


def jobs(
    config: Config, tasks: Mapping[str, Job], published: Mapping[str, Any], networks_per_job: int
) -> list[Job]:
    # A row of the user's own data has no published figures, whatever it is called.
    built_in = [name for name, row in config.tasks.items() if row.loader]
    table1, table2, constants = (
        {name: published[key][name] for name in built_in if name in published[key]}
        for key in ("table1", "table2", "upper_bound_constants")
    )
    kernels = {name: KernelJobs(config, name, task) for name, task in tasks.items()}
    measured = {}
    for name, task in tasks.items():
        row, networks = config.tasks[name], NetworkJobs(config, name, task, networks_per_job)
        measured[f"task/{name}"] = task
        measured[f"kernel/{name}"] = kernels[name].bits()
        measured[f"network/{name}"] = networks.bits
        if row.descent and config.descent.enabled:
            measured[f"descent/{name}"] = kernels[name].descent_bits(row.descent)
        if row.dropout:
            measured[f"dropout/{name}"] = networks.dropout_bits()
        if row.models or name in table2:
            measured[f"models/{name}"] = networks.model_bits(table2.get(name, []))
    formulas = {name: {**c, "target": config.tasks[name].target} for name, c in constants.items()}
    measured["upper_bounds/all"] = bits_job("upper_bounds", "all", formulas, {})

    def drawn(name: str, groups: str, targets: tuple[Target, ...], **settings: Any) -> Job:
        inputs = {
            label: job for label, job in measured.items() if label.split("/")[0] in groups.split()
        }
        titles = {task: config.title(task) for task in config.tasks}
        notes = {task: row.note for task, row in config.tasks.items() if row.note}
        entry = f"biasbound.report.bits.{name}:draw"
        # A key ignores the order of a mapping, so `rows` is there to redraw a reordered table.
        settings = {"titles": titles, "rows": list(titles), "notes": notes, **settings}
        return report(name, entry, inputs, targets, settings)

    departures = _departures(config)
    models = {name: model.title or name for name, model in config.zoo.models.items()}
    return [
        drawn(
            "table1",
            "task kernel descent network upper_bounds",
            ("table1",),
            published=table1,
            departures=departures,
        ),
        drawn("kernel_figures", "kernel descent", ("table1", "figures")),
        drawn("network_figures", "network", ("table1", "figures")),
        drawn(
            "table2",
            "task network models dropout",
            ("table2", "figures"),
            published=table2,
            models=models,
            departures=departures,
        ),
        *_estimator_error(config, kernels, published["estimator_error"]),
    ]


def _departures(config: Config) -> dict[str, list[str]]:
    kernel = config.kernel.departures(
        "kernel", "kernel", "bandwidth", "noise", "train_points", "test_points"
    )
    kernel += [
        f"tasks.{name}.bandwidth = {row.bandwidth}"
        for name, row in config.tasks.items()
        if row.enabled and row.bandwidth
    ]
    return {
        "kernel": kernel,
        "descent": config.descent.departures("descent", "optimizer", "hypotheses", "test_points"),
        "network": config.network.departures("network", "count", *RECIPE),
        "models": [
            *config.zoo.departures("zoo", "runs", "most_epochs"),
            *config.dropout.departures("dropout", "rate", "masks"),
        ],
    }


def _estimator_error(
    config: Config, kernels: Mapping[str, KernelJobs], claimed: Mapping[str, float]
) -> list[Job]:
    study = config.estimator_error
    if not study.enabled or study.task not in kernels:
        return []
    settings = {
        **study.pick("counts", "trials"),
        "target": config.tasks[study.task].target,
        "seed": config.seed,
    }
    inputs = {"law": kernels[study.task].law(study.test_points)}
    errors = bits_job("estimator_error", study.task, settings, inputs, Cost(core_minutes=0.5))
    settings = {**config.descent.pick("hypotheses"), "seed": config.seed}
    reported = {"errors": errors, "fit": bits_job("restricted_fit", study.task, settings, inputs)}
    settings = {"title": config.title(study.task), "claimed_slope": claimed["slope"]}
    entry = "biasbound.report.bits.estimator_error:draw"
    return [report("estimator_error", entry, reported, ("figures",), settings)]
