localrules:
    publish,
    replot,


rule publish:
    """Finish the run, and make it results/reference/."""
    input:
        door.stamps("all"),
    log:
        "logs/publish.log",
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=1000,
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.publish 2>&1 | tee {log:q}"


rule replot:
    """Redraw results/reference/ into results/replot/, with no download and no training."""
    log:
        "logs/replot.log",
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=1000,
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.replot 2>&1 | tee {log:q}"
