# snakemake --profile profiles/slurm
# The account and the partitions are set under `execution.slurm` in config.yaml. See docs/cluster.md.

executor: slurm
jobs: 100 # queued or running at a time
local-cores: 2 # for downloads, which run on the login node
retries: 2 # a job's nth attempt asks for n times the memory and the time
latency-wait: 60 # seconds until a file must show on a shared file system
slurm-logdir: logs/slurm

# Tells the Snakefile that jobs go to a scheduler. A `config:` entry here could not do that,
# because --config on the command line would replace it.
set-resource-scopes:
  cluster_job: local

# On a cluster without accounting, Snakemake would wait for ever for sacct to list a finished job:
# slurm-status-command: squeue
