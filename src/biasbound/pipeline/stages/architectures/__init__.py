"""Stages that compare architectures by their bits for an accuracy."""
