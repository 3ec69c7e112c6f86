"""The kernel hypothesis space: a Gaussian process conditioned on the training points."""
