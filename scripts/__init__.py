"""Entry points of the workflow rules."""
