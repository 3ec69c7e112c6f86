rule bounds:
    """Certified test errors: curves, histograms and the table of oracles."""
    input:
        door.stamps("bounds"),


use rule job as train_for_bounds with:
    wildcard_constraints:
        folder=door.folders("train_for_bounds"),


use rule job as certify with:
    wildcard_constraints:
        folder=door.folders("certify"),
