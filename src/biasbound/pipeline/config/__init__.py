"""The model of config.yaml, one file for each topic. Defaults are the full run."""
