"""The machinery behind the workflow: config, artifact keys, jobs and devices."""
