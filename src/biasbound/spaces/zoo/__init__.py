"""Models to measure against a hypothesis space, one a file, and the trainer that they share."""
