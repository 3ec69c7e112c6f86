# Snakemake loads this by itself, also beside another profile.

# A failed download, or any other failed job, stops only what depends on it.
keep-going: true
# Artifacts are written atomically and long jobs resume, so an interrupted one is simply run again.
rerun-incomplete: true
# Keys in the artifacts' paths cover settings and code; see docs/architecture.md.
rerun-triggers: [mtime]
