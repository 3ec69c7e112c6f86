"""From a config to the jobs of the workflow, one file for each topic."""
