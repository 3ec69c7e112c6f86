"""Loss laws: tails, fits and intervals, in bits. NumPy and SciPy only."""
