rule publish:
    """Finish the run, and make it results/reference/."""
    input:
        store.reports(),
    log:
        "logs/publish.log",
    localrule: True
    conda:
        store.environment
    shell:
        store.script("publish.py")


rule replot:
    """Redraw results/reference/ into results/replot/, with no download and no training."""
    log:
        "logs/replot.log",
    localrule: True
    conda:
        store.environment
    shell:
        store.script("replot.py")


rule recheck:
    """Check the reference's certificates again, from their terms and from the published weights."""
    log:
        "logs/recheck.log",
    localrule: True
    conda:
        store.environment
    shell:
        store.script("recheck.py")
