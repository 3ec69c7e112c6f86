rule published_bits:
    """The bits that each published model brings: the network space's, at its error rate."""
    input:
        task=record_of("task"),
        space=record_of("network_bits"),
    output:
        "data/{area}/published_bits/{name}-{key}/.done",
    log:
        "logs/data/{area}/published_bits/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table2.bits:run",
        settings=per_job(lambda job: {"error_rates": ERROR_RATES[job.task]}),
    shell:
        store.run_stage


rule draw_table2:
    """Table 2, and its models on the curve of bits."""
    input:
        task=record_of("task", each=TASKS),
        network=record_of("network_bits", each=TASKS),
        standardised=record_of("network_bits", each=STANDARDISED),
        ranges=record_of("network_ranges", each=TASKS),
        limits=record_of("infinite_width", each=AT_INFINITE_WIDTH),
        network_fits=record_of("network_resamples", each=RESAMPLED),
        standardised_fits=record_of("network_resamples", each=STANDARDISED),
        models=record_of("published_bits", each=[task for task in TASKS if task in ERROR_RATES]),
    output:
        tables("table2", "table2", "table2_details"),
        tables("table2", "table2_few_shot") if "omniglot" in quoted("table2") else [],
        figures("table2", "model_bits"),
    log:
        f"logs/{store.results}/table2.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.table2.report:draw",
        settings={
            **row_settings(),
            "published": quoted("table2"),
            "departures": departures(),
        },
    shell:
        store.run_stage


TABLE2_FORMS = [*rules.draw_table2.output]  # a study with another form adds its files


rule table2:
    """The bits that each model brings: Table 2, in every form."""
    input:
        store.listed(TABLE2_FORMS),
