"""Oracles: each bounds, point by point, the chance that weight noise raises its alarm."""
