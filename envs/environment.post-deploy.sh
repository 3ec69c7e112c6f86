#!/usr/bin/env bash
# With `--sdm conda`, Snakemake runs this in the working directory, once it has built the environment.
set -euo pipefail

if [[ ! -d src/biasbound ]]; then
  echo "--sdm conda needs a checkout of biasbound. Here, activate an environment that has it." >&2
  exit 1
fi
python -m pip install --no-deps --editable .
