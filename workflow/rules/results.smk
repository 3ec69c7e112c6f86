rule figures:
    """Every figure."""
    input:
        door.stamps("figures"),


use rule job as draw with:
    wildcard_constraints:
        folder=door.folders("draw"),
