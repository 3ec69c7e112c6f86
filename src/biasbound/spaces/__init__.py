"""Hypothesis spaces: a `Task` goes in, a loss law or sampled losses come out."""
