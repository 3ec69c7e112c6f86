rule zoo:
    """Train one model on a task, several times, and keep its test losses."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/zoo/{name}-{key}/.done",
    log:
        "logs/data/{area}/zoo/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.pipeline.stages.zoo:run",
        settings=per_job(
            lambda job: {
                "factory": cfg.zoo.models[job.model].factory,
                "recipe": cfg.zoo.recipe(job.model),
                "runs": cfg.zoo.runs,
                "seed": cfg.seed,
            }
        ),
        code=per_job(
            lambda job: {f"zoo.models.{job.model}.factory": cfg.zoo.models[job.model].factory}
        ),
        cost=per_job(lambda job: costs.zoo(cfg, job.task, job.model)),
    shell:
        store.run_stage


rule model_bits:
    """The bits that each model brings: the network space's, with the model's loss as the target."""
    input:
        task=record_of("task"),
        space=record_of("network_bits"),
        zoo=record_of("zoo", each=lambda job: zoo_models(job.task)),
    output:
        "data/{area}/model_bits/{name}-{key}/.done",
    log:
        "logs/data/{area}/model_bits/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.pipeline.stages.network_bits:models",
        settings=per_job(
            lambda job: {
                "error_rates": {
                    row["model"]: row["error"] / 100
                    for row in quoted("table2").get(job.task, [])
                    if row["error"] is not None
                }
            }
        ),
    shell:
        store.run_stage


rule draw_table2:
    """Table 2 in both forms, the dropout space, and the models on the curve of bits."""
    input:
        task=record_of("task", each=TASKS),
        network=record_of("network_bits", each=TASKS),
        standardised=record_of("network_bits", each=STANDARDISED),
        network_fits=record_of("network_resamples", each=RESAMPLED),
        standardised_fits=record_of("network_resamples", each=STANDARDISED),
        models=record_of("model_bits", each=WITH_MODELS),
        dropout=record_of("dropout_bits", each=WITH_DROPOUT),
    output:
        tables("table2", "table2", "table2_like_for_like"),
        tables("table2", "dropout") if WITH_DROPOUT else [],
        figures("table2", "model_bits"),
    log:
        f"logs/{store.results}/table2.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.report.bits.table2:draw",
        settings={
            **row_settings(),
            "models": {name: model.title or name for name, model in cfg.zoo.models.items()},
            "published": quoted("table2"),
            "departures": departures(),
        },
    shell:
        store.run_stage


rule table2:
    """The bits that each model brings."""
    input:
        rules.draw_table2.output,
