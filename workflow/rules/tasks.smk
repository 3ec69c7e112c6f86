rule download:
    """The enabled tasks' datasets, laid out as a mirror in data/datasets/."""
    input:
        door.stamps("download"),


use rule job as fetch with:
    wildcard_constraints:
        folder=door.folders("fetch"),


use rule job as task with:
    wildcard_constraints:
        folder=door.folders("task"),


localrules:
    fetch,
