# Snakemake loads this by itself, also beside another profile. See docs/workflow.md.

# Snakemake reads a --configfile before the Snakefile runs, and fails on one that is nested too deep.
__use_yte__: true
__definitions__:
  - from biasbound.pipeline.config.files import check_command_line
  - check_command_line()

# A failed download, or any other failed job, stops only what depends on it.
keep-going: true
# Artifacts are written atomically and long jobs resume, so an interrupted one is simply run again.
rerun-incomplete: true
# The Snakefile takes a lock that ends with its process. Snakemake's own would need --unlock.
nolock: true
# The default starts a solver for each choice of jobs, to free temporary files. There are none.
scheduler: greedy
# A line for each job. See src/snakemake_logger_plugin_biasbound/.
logger: biasbound
