# The spaces that the config lists under `spaces`. Each is a column of Table 1.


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
        stage="biasbound.pipeline.stages.space:run",
        settings=per_job(
            lambda job: {
                **cfg.space_columns[job.space].entry.pick("space", "count"),
                "settings": cfg.space_columns[job.space].settings,
                "seed": cfg.seed,
            }
        ),
        code=per_job(lambda job: {f"spaces: {job.space}": cfg.space_columns[job.space].entry.space}),
        cost=per_job(lambda job: costs.listed_space(cfg, job.task, job.space)),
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
        stage="biasbound.pipeline.stages.space_bits:run",
        settings=per_job(lambda job: {"target": cfg.tasks[job.task].target}),
    shell:
        store.run_stage
