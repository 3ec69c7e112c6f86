use rule job as rare_brute_force with:
    wildcard_constraints:
        folder=door.folders("rare_brute_force"),


use rule job as rare_splitting with:
    wildcard_constraints:
        folder=door.folders("rare_splitting"),


use rule job as rare_comparison with:
    wildcard_constraints:
        folder=door.folders("rare_comparison"),
