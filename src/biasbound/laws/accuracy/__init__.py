"""The chance that Gaussian outputs reach an accuracy, by a particle filter."""
