"""The oracles by name. To add one, subclass `Oracle` in a file of its own and list it here."""

from pkgutil import resolve_name
from typing import Any

from biasbound.support.errors import SettingError

ORACLES = {
    "global": "biasbound.certificates.oracles.global_norm:GlobalOracle",
    "jacobian": "biasbound.certificates.oracles.jacobian:JacobianOracle",
    "sparse": "biasbound.certificates.oracles.sparse:SparseOracle",
    "per-input": "biasbound.certificates.oracles.per_input:PerInputOracle",
    "gradient": "biasbound.certificates.oracles.gradient:GradientOracle",
}


def oracle_class(name: str) -> Any:
    if not isinstance(name, str) or name not in ORACLES:  # checks.one_of would load NumPy
        raise SettingError(f"oracle must be one of {', '.join(ORACLES)}, not {name!r}")
    return resolve_name(ORACLES[name])
