DRAWN_ROWS = {row.name: row for row in cfg.drawn_rows}
DRAWN_JOBS = {
    f"{row.task}/{name}": {"task": row.task, "name": name} for name, row in DRAWN_ROWS.items()
}
DRAWN_CURVES = {
    name: {"task": cfg.bounds.task, "name": name, "width": width, "size": size}
    for width in cfg.drawn_widths
    for size in sorted(set(cfg.bounds.sizes))
    for name in [f"{width}-{width}-on-{size}"]
}
DRAWN_CONFIDENCE = {**cfg.bounds.pick("delta", "choices_exponent"), "seed": cfg.seed}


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
        stage="biasbound.pipeline.stages.drawn:row",
        settings=per_job(
            lambda job: {"model": DRAWN_ROWS[job.name].described(), **DRAWN_CONFIDENCE}
        ),
        cost=per_job(lambda job: costs.drawn_model(cfg, DRAWN_ROWS[job.name])),
    shell:
        store.run_stage


rule drawn_curves:
    """Train and certify a 3-layer network on one sample of the bound curves, from both starts."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/drawn_curves/{name}-{key}/.done",
    log:
        "logs/data/{area}/drawn_curves/{name}-{key}.log",
    conda:
        store.environment
    threads: store.threads
    resources:
        **store.resources,
    params:
        stage="biasbound.pipeline.stages.drawn:curves",
        settings=per_job(
            lambda job: {
                "hidden": [job.width, job.width],
                "prior_points": max(cfg.bounds.prior_points),
                "size": job.size,
                **cfg.drawn.curves.pick("steps", "draws"),
                **DRAWN_CONFIDENCE,
            }
        ),
        cost=per_job(lambda job: costs.drawn_curves(cfg, job.width)),
    shell:
        store.run_stage


if DRAWN_ROWS:

    rule draw_any_model:
        """The certificates of drawn models, beside hold-out bounds and published ones."""
        input:
            row=record_of("drawn_model", each=DRAWN_JOBS),
        output:
            tables("drawn", "drawn_certificates"),
        log:
            f"logs/{store.results}/drawn.log",
        conda:
            store.environment
        resources:
            **store.resources,
        params:
            stage="biasbound.report.bounds.drawn:draw",
            settings={
                "rows": [
                    {
                        "name": row.name,
                        "title": cfg.title(row.task),
                        "mirror": row.mirror,
                        "knows_classes": bool(row.like_classes),
                        "backbone": row.backbone if row.kind == "backbone" else None,
                        **row.pick("steps", "draws"),
                        "published": published_beside(row),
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
