include: "table1_common.smk"
include: "table1_kernel.smk"
include: "table1_network.smk"
include: "table1_readings.smk"


rule space:
    """The law of a listed space's test loss: exact, or from sampled hypotheses."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/space/{name}-{key}/.done",
    log:
        "logs/data/{area}/space/{name}-{key}.log",
    conda:
        store.environment
    threads: store.threads
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.space:run",
        settings=per_job(
            lambda job: {
                **cfg.space_columns[job.space].entry.pick("space", "count"),
                "settings": cfg.space_columns[job.space].settings,
                "seed": cfg.seed,
            }
        ),
        code=per_job(lambda job: {f"spaces: {job.space}": cfg.space_columns[job.space].entry.space}),
        files=per_job(lambda job: cfg.space_columns[job.space].entry.files),
        cost=per_job(lambda job: table1_costs.listed_space(cfg, job.task, job.space)),
    shell:
        store.run_stage


rule space_bits:
    """A listed space's bits at the task's target."""
    input:
        law=record_of("space", space=lambda job: job.space, name=lambda job: job.name),
    output:
        "data/{area}/space_bits/{name}-{key}/.done",
    log:
        "logs/data/{area}/space_bits/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.bits:listed_space",
        settings=per_job(lambda job: {"target": cfg.tasks[job.task].target}),
    shell:
        store.run_stage


rule upper_bounds:
    """The earlier upper bound on each task's bits: a formula in published constants."""
    input:
        nothing=store.no_input(),
    output:
        "data/{area}/upper_bounds/{name}-{key}/.done",
    log:
        "logs/data/{area}/upper_bounds/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.upper_bounds:run",
        settings={
            task: {**constants, "target": cfg.tasks[task].target}
            for task, constants in quoted("upper_bound_constants").items()
        },
    shell:
        store.run_stage


rule draw_table1:
    """Table 1, the bridges from the published figures to ours, and how each was reached."""
    input:
        task=record_of("task", each=IN_TABLE1),
        kernel=record_of("kernel_bits", each=IN_TABLE1),
        descent=record_of("descent_bits", each=WITH_DESCENT),
        network=record_of("network_bits", each=IN_TABLE1),
        standardised=record_of("network_bits", each=STANDARDISED),
        ranges=record_of("network_ranges", each=IN_TABLE1),
        limits=record_of("infinite_width", each=[t for t in AT_INFINITE_WIDTH if t in IN_TABLE1]),
        network_fits=record_of("network_resamples", each=RESAMPLED_IN_TABLE1),
        descent_fits=record_of("descent_resamples", each=RESAMPLED_DESCENTS),
        space=record_of("space_bits", each=on_each_task(listed_spaces)),
        upper_bounds=record_of("upper_bounds", each={"all": {"name": "all"}}),
    output:
        tables("table1", "table1", "table1_details", "kernel_bridge", "network_bridge"),
        tables("table1", "kernel_details", "network_details"),
    log:
        f"logs/{store.results}/table1.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.report.table:draw",
        settings={
            **row_settings(table1=True),
            "spaces": [[name, column.title] for name, column in cfg.space_columns.items()],
            "published": quoted("table1"),
            "network_sizes": "{epochs} epochs at width {width} and depth {depth}".format(
                **cfg.network.pick("epochs", "width", "depth")
            ),
            "departures": departures(),
        },
    shell:
        store.run_stage


rule tidy_losses:
    """The test loss of every network and of every listed space's hypotheses, a row each."""
    input:
        networks=record_of("networks", each=on_each_task(network_parts)),
        standardised=record_of(
            "networks",
            variant="standardised",
            each=on_each_task(lambda task: network_parts(task) if task in STANDARDISED else {}),
        ),
        space=record_of("space", each=on_each_task(listed_spaces)),
    output:
        f"{store.results}/data/losses.csv",
    log:
        f"logs/{store.results}/data/losses.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.report.tidy:losses",
        settings={"seed": cfg.seed},
    shell:
        store.run_stage


rule tidy_bits:
    """The bits of every space of Table 1, a row each."""
    input:
        task=record_of("task", each=TASKS),
        kernel=record_of("kernel_bits", each=IN_TABLE1),
        descent=record_of("descent_bits", each=WITH_DESCENT),
        network=record_of("network_bits", each=TASKS),
        standardised=record_of("network_bits", each=STANDARDISED),
        space=record_of("space_bits", each=on_each_task(listed_spaces)),
    output:
        f"{store.results}/data/bits.csv",
    log:
        f"logs/{store.results}/data/bits.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table1.report.tidy:bits",
    shell:
        store.run_stage


rule table1:
    """The bits that each task needs: Table 1, and the figures of both spaces."""
    input:
        rules.draw_table1.output,
        rules.draw_kernel_figures.output,
        rules.draw_network_figures.output,
