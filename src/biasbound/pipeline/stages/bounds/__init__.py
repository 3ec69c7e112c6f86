"""Stages that train networks and certify them."""
