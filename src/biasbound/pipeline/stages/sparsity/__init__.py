"""Stages that test what sparsity does for a bound."""
