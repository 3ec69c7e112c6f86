# These declare no output: Snakemake deletes the outputs of a job that fails, and data.dvc must
# survive that.


rule snapshot:
    """Record data/ and the run's results for DVC. Options: with_private, drop_missing."""
    log:
        "logs/snapshot.log",
    conda:
        "../../envs/environment.yaml"
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.upkeep snapshot 2>&1 | tee {log:q}"


rule superseded:
    """List the artifacts that no run uses. Option: remove."""
    log:
        "logs/superseded.log",
    conda:
        "../../envs/environment.yaml"
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.upkeep superseded 2>&1 | tee {log:q}"


rule adopt:
    """After a refactor that changes no result, take over the old artifacts. Option: rules."""
    log:
        "logs/adopt.log",
    conda:
        "../../envs/environment.yaml"
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.upkeep adopt 2>&1 | tee {log:q}"


localrules:
    snapshot,
    superseded,
    adopt,
