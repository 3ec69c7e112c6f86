"""Gaussian processes that stand for architectures, with their scales fitted to the task."""
