"""Experiments around the certificate: recipes, sensitivities and the published baseline."""
