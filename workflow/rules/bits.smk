rule table1:
    """The bits that each task needs, and the bridge from the published figures."""
    input:
        door.stamps("table1"),


rule table2:
    """The bits that each model brings."""
    input:
        door.stamps("table2"),


use rule job as kernel_law with:
    wildcard_constraints:
        folder=door.folders("kernel_law"),


use rule job as kernel_curve with:
    wildcard_constraints:
        folder=door.folders("kernel_curve"),


use rule job as kernel_bits with:
    wildcard_constraints:
        folder=door.folders("kernel_bits"),


use rule job as descent with:
    wildcard_constraints:
        folder=door.folders("descent"),


use rule job as descent_bits with:
    wildcard_constraints:
        folder=door.folders("descent_bits"),


use rule job as networks with:
    wildcard_constraints:
        folder=door.folders("networks"),


use rule job as network_bits with:
    wildcard_constraints:
        folder=door.folders("network_bits"),


use rule job as dropout with:
    wildcard_constraints:
        folder=door.folders("dropout"),


use rule job as zoo with:
    wildcard_constraints:
        folder=door.folders("zoo"),


use rule job as model_bits with:
    wildcard_constraints:
        folder=door.folders("model_bits"),


use rule job as upper_bounds with:
    wildcard_constraints:
        folder=door.folders("upper_bounds"),


use rule job as estimator_error with:
    wildcard_constraints:
        folder=door.folders("estimator_error"),


use rule job as dropout_bits with:
    wildcard_constraints:
        folder=door.folders("dropout_bits"),


use rule job as restricted_fit with:
    wildcard_constraints:
        folder=door.folders("restricted_fit"),
