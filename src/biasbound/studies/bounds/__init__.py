"""Does sparsity tighten a certificate? The published theorem, and a fair comparison of ours."""
