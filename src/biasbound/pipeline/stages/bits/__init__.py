"""Stages that measure inductive bias."""
