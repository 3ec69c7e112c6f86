"""The oracles by name. To add one, subclass `Oracle` in a file of its own and list it here."""

from importlib import import_module
from typing import Any

from biasbound.checks import one_of

ORACLES = {
    "global": "biasbound.certificates.oracles.global_norm:GlobalOracle",
    "jacobian": "biasbound.certificates.oracles.jacobian:JacobianOracle",
    "sparse": "biasbound.certificates.oracles.sparse:SparseOracle",
    "per-input": "biasbound.certificates.oracles.per_input:PerInputOracle",
}


def oracle_class(name: str) -> Any:
    module, attribute = ORACLES[one_of(name, "oracle", ORACLES)].split(":")
    return getattr(import_module(module), attribute)
