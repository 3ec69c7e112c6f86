"""Certified test error of a ReLU network from its training sample."""
