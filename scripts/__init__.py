"""Entry points of the workflow rules, run as `python -m scripts.NAME`."""
