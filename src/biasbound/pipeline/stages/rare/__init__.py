"""Stages that test the chi-squared extrapolation on a small network."""
