rule job:
    """The pattern of every rule that makes an artifact. It matches nothing itself."""
    input:
        door.inputs,
    output:
        "{folder}/.done",
    log:
        "logs/{folder}.log",
    wildcard_constraints:
        folder=door.folders("job"),
    conda:
        "../../envs/environment.yaml"
    threads: door.threads
    resources:
        **door.placement(),
        mem_mb=door.memory_mb,
        runtime=door.minutes,
    params:
        python=door.python,
    shell:
        "{params.python:q} -m scripts.run_job {wildcards.folder:q} {threads} {resources.mem_mb}"
        " 2>&1 | tee {log:q}"
