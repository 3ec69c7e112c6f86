import yaml


rule draw_comparison:
    """The verdict on the target `all`, against results/reference/."""
    input:
        report=store.other_reports(),
    output:
        tables("comparison", "comparison"),
    log:
        f"logs/{store.results}/comparison.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.report.comparison:draw",
        settings=per_job(reference_checks),
    shell:
        store.run_stage


rule draw_comparison_beyond:
    """The same for the target `beyond`."""
    input:
        report=store.other_reports(),
    output:
        tables("comparison_beyond", "comparison"),
    log:
        f"logs/{store.results}/comparison_beyond.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.report.comparison:draw",
        target="beyond",
        settings=per_job(reference_checks),
    shell:
        store.run_stage


rule draw_summary:
    """The findings, main tables and figures on one page."""
    input:
        report=store.other_reports(),
        verdict=record_of("draw_comparison"),
    output:
        f"{store.results}/summary/README.md",
        f"{store.results}/summary/index.html",
    log:
        f"logs/{store.results}/summary.log",
    conda:
        store.environment
    resources:
        **store.resources,
    params:
        stage="biasbound.report.summary:draw",
        settings=yaml.safe_load(store.find("workflow/report/summary.yaml").read_bytes()),
    shell:
        store.run_stage


rule figures:
    """Every report that has a figure."""
    input:
        store.reports(suffix=".png"),


rule draw:
    """The papers' reports. `--forcerun draw` redraws them, and any others that are asked for."""
    input:
        store.reports("all"),
