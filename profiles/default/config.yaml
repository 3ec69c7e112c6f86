# Snakemake loads this by itself, also beside another profile. See docs/reruns-and-dvc.md.

# A failed download, or any other failed job, stops only what depends on it.
keep-going: true
# Artifacts are written atomically and long jobs resume, so an interrupted one is simply run again.
rerun-incomplete: true
# Keys in the artifacts' paths cover settings and code.
rerun-triggers: [mtime]
# The Snakefile takes a lock that ends with its process. Snakemake's own would need --unlock.
nolock: true
# The default starts a solver for each choice of jobs, to free temporary files. There are none.
scheduler: greedy
