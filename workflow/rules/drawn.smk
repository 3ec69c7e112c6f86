from biasbound.studies.drawn.settings import drawn_model_cost

DRAWN_ROWS = {row.name: row for row in cfg.drawn_rows}
DRAWN_JOBS = {
    f"{row.task}/{name}": {"task": row.task, "name": name} for name, row in DRAWN_ROWS.items()
}
# A bound on the same dataset from the same kind of prior, if we know of one.
PUBLISHED_BESIDE = {
    name: store.published["drawn"].get(cfg.tasks[row.task].loader, {}).get(row.kind)
    for name, row in DRAWN_ROWS.items()
}
DRAWN_CONFIDENCE = {**cfg.bounds.confidence, "seed": cfg.seed}


rule drawn_model:
    """Train and certify one model on a whole task, and an ordinary one for a hold-out bound."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/drawn_model/{name}-{key}/.done",
    log:
        "logs/data/{area}/drawn_model/{name}-{key}.log",
    conda:
        store.environment
    threads: store.threads
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.drawn.train:row",
        settings=per_job(
            lambda job: {"model": DRAWN_ROWS[job.name].described(), **DRAWN_CONFIDENCE}
        ),
        cost=per_job(lambda job: drawn_model_cost(cfg, DRAWN_ROWS[job.name])),
    shell:
        store.run_stage


if DRAWN_ROWS:

    rule draw_any_model:
        """The certificates of drawn models, beside hold-out and published bounds."""
        input:
            row=record_of("drawn_model", each=DRAWN_JOBS),
        output:
            tables("drawn", "drawn_certificates"),
            f"{store.results}/drawn/certificates.csv",
        log:
            f"logs/{store.results}/drawn.log",
        conda:
            store.environment
        resources:
            **store.resources,
        params:
            stage="biasbound.studies.drawn.report:draw",
            target="beyond",
            settings={
                "rows": [
                    {
                        "name": row.name,
                        "title": cfg.title(row.task),
                        "mirror": row.mirror,
                        "knows_classes": bool(row.like_classes),
                        "backbone": row.backbone if row.kind == "backbone" else None,
                        **row.pick("steps", "draws", "designs_exponent"),
                        "published": PUBLISHED_BESIDE[row.name],
                    }
                    for row in DRAWN_ROWS.values()
                ],
                **cfg.bounds.pick("choices_exponent"),
            },
        shell:
            store.run_stage


rule drawn:
    """The table of models that were trained against their certificate."""
    input:
        rules.draw_any_model.output if DRAWN_ROWS else [],
