from biasbound.certificates.oracles.registry import ORACLES
from biasbound.studies.bounds import settings as bounds_settings

CONTEST = bounds_settings.Contest(cfg.bounds, cfg.seed)
SPARSITY = bounds_settings.SparsitySweep(cfg.sparsity, cfg.bounds)
TRIED = {**CONTEST.candidates, **CONTEST.activity}
SGD = "steps", "batch_size", "learning_rate"
RUNS_SPARSITY = cfg.sparsity.enabled and cfg.runs(cfg.bounds)
ORACLES_USED = {f"bounds.oracles: {name}": ORACLES[name] for name in cfg.bounds.oracles}
BOUND_JOBS = {
    label: {"rule": rule, "task": cfg.bounds.task, "each": by_name(names if is_on else ())}
    for label, rule, names, is_on in (
        ("candidates", "candidates", CONTEST.candidates, cfg.runs(cfg.bounds)),
        ("activity", "candidates", CONTEST.activity, cfg.runs(cfg.bounds)),
        ("curves", "bound_curves", CONTEST.curves, cfg.runs(cfg.bounds)),
        ("drawn", "drawn_bounds", CONTEST.drawn, cfg.runs(cfg.bounds)),
        ("penalised", "theorem13", SPARSITY.penalised, RUNS_SPARSITY),
    )
}


rule candidates:
    """Train priors and networks for one bound, and certify each with every oracle."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/candidates/{name}-{key}/.done",
    log:
        "logs/data/{area}/candidates/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.candidates:run",
        settings=per_job(lambda job: TRIED[job.name]),
        code=ORACLES_USED,
        cost=per_job(lambda job: bounds_settings.candidates_cost(TRIED[job.name])),
    shell:
        store.run_stage


rule bound_curves:
    """Train and certify each oracle's best candidate again, on the smaller samples."""
    input:
        task=folder_of("task"),
        candidates=folder_of("candidates", each=lambda job: by_name(CONTEST.pools[job.name])),
    output:
        "data/{area}/bound_curves/{name}-{key}/.done",
    log:
        "logs/data/{area}/bound_curves/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.candidates:curves",
        settings=per_job(lambda job: CONTEST.curves[job.name]),
        code=ORACLES_USED,
        cost=per_job(lambda job: bounds_settings.curves_cost(cfg.bounds, CONTEST.curves[job.name])),
    shell:
        store.run_stage


rule drawn_bounds:
    """Drawn certificates on the same samples, with and without their eigenbasis."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/drawn_bounds/{name}-{key}/.done",
    log:
        "logs/data/{area}/drawn_bounds/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.drawn:run",
        settings=per_job(lambda job: CONTEST.drawn[job.name]),
        cost=per_job(lambda job: bounds_settings.drawn_cost(CONTEST.drawn[job.name])),
    shell:
        store.run_stage


rule train_penalised:
    """Train one architecture and prior under each reading of the published penalty."""
    input:
        task=folder_of("task"),
    output:
        "data/{area}/train_penalised/{name}-{key}/.done",
    log:
        "logs/data/{area}/train_penalised/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.published:run",
        settings=per_job(
            lambda job: {
                "hidden": SPARSITY.penalised[job.name].hidden,
                "split": {"reserved": SPARSITY.penalised[job.name].prior_points, "seed": cfg.seed},
                "networks": SPARSITY.networks(job.name),
                "sgd": cfg.bounds.published.pick(*SGD),
            }
        ),
        cost=per_job(lambda job: bounds_settings.penalised_training_cost(cfg, job.name)),
    shell:
        store.run_stage


rule theorem13:
    """Theorem 13 on those networks by the paper's search, and their ratios at its perturbation."""
    input:
        task=folder_of("task"),
        trained=folder_of("train_penalised", name=lambda job: job.name),
    output:
        "data/{area}/theorem13/{name}-{key}/.done",
    log:
        "logs/data/{area}/theorem13/{name}-{key}.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.published_bounds:run",
        settings=per_job(lambda job: {"work": SPARSITY.work(job.name), **cfg.bounds.pick("delta")}),
        cost=per_job(lambda job: bounds_settings.greedy_search_cost(cfg, job.name)),
    shell:
        store.run_stage


if cfg.runs(cfg.bounds):

    rule draw_bounds:
        """The bound curves, best against best, the bound against activity, and every term."""
        input:
            **{name: record_of(**jobs) for name, jobs in BOUND_JOBS.items() if name != "penalised"},
        output:
            tables("bounds", "best_against_best", "sparsity_gain", "bound_curves", "certificates"),
            figures("bounds", "bound_curves"),
            tables("bounds", "activity") if CONTEST.activity else [],
            figures("bounds", "activity") if CONTEST.activity else [],
        log:
            f"logs/{store.results}/bounds.log",
        conda:
            store.environment
        resources:
            **store.resources,
        params:
            stage="biasbound.studies.bounds.report:draw",
            settings={
                "title": cfg.title(cfg.bounds.task),
                "departures": cfg.bounds.departures(
                    "bounds",
                    *("sizes", "prior_points", "seeds", "width", "activity"),
                    *("stable", "fine_tuning", "from_random"),
                ),
                "improvement": cfg.bounds.improvements[0],
                **cfg.bounds.pick("delta", "oracles", "most_error"),
                **cfg.union_bound,
            },
        shell:
            store.run_stage


if RUNS_SPARSITY:

    rule draw_theorem13:
        """The readings of the published recipe, Theorem 13's curves, and the ratio's histograms."""
        input:
            penalised=record_of(**BOUND_JOBS["penalised"]),
        output:
            tables("theorem13", "penalties", "theorem13_curves", "theorem13_distance"),
            tables("theorem13", "fixed_ratios"),
            figures("theorem13", "theorem13_curves", "fixed_ratios"),
        log:
            f"logs/{store.results}/theorem13.log",
        conda:
            store.environment
        resources:
            **store.resources,
        params:
            stage="biasbound.studies.bounds.published_report:draw",
            settings={
                "title": cfg.title(cfg.bounds.task),
                "prior_points": SPARSITY.prior_points,
                "published": (
                    store.published["sparsity"]
                    if cfg.tasks[cfg.bounds.task].loader == "mnist"
                    else {}
                ),
                "departures": [
                    *cfg.bounds.departures("bounds", "sizes", "prior_points"),
                    *cfg.bounds.published.departures("bounds.published", *SGD),
                    *cfg.sparsity.departures("sparsity", "penalty", "sample_share"),
                ],
                "sizes": f"{cfg.bounds.published.steps:,} steps and the seed {cfg.seed}",
                **cfg.sparsity.pick("penalty", "perturbation"),
                **cfg.bounds.pick("delta"),
            },
        shell:
            store.run_stage


rule tidy_certificates:
    """Every test error that the study certifies, a row each."""
    input:
        **{name: record_of(**jobs) for name, jobs in BOUND_JOBS.items()},
    output:
        f"{store.results}/data/certificates.csv",
    log:
        f"logs/{store.results}/data/certificates.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.studies.bounds.tidy:certificates",
        settings={**cfg.bounds.pick("task", "delta"), **cfg.union_bound},
    shell:
        store.run_stage


rule bounds:
    """The slides' bound curves, and the fair comparison behind them."""
    input:
        rules.draw_bounds.output if cfg.runs(cfg.bounds) else [],


rule sparsity:
    """The COLT paper's own experiments: Theorem 13's curves, and the ratio's histograms."""
    input:
        rules.draw_theorem13.output if RUNS_SPARSITY else [],
