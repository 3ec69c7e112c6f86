"""Records of the three studies that releases up to 564b52a had, as rows of certificates.csv."""

from collections.abc import Iterator
from dataclasses import dataclass

from biasbound.report.sheet import Sheet
from biasbound.report.table import Values
from biasbound.studies.bounds.published_records import PlannedNetwork, Theorem13Bound
from biasbound.studies.bounds.records import CertificateRecord
from biasbound.studies.bounds.tidy import (
    bound_values,
    once,
    oracle_values,
    theorem13_values,
    write_certificates,
)


@dataclass(frozen=True, kw_only=True)
class _Network(PlannedNetwork):
    widths: list[int]
    test_error: float
    certificates: dict[str, CertificateRecord]
    prior_test_error: float | None = None
    prior_holdout: float | None = None
    theorem13: Theorem13Bound | None = None


@dataclass(frozen=True)
class _Certified:
    architecture: str
    networks: dict[str, _Network]


@dataclass(frozen=True)
class _CurvePoint:
    width: int
    prior_points: int
    size: int
    test_error: float
    prior_test_error: float
    prior_holdout: float
    certificates: dict[str, CertificateRecord]


def certificates(sheet: Sheet) -> None:
    rows: list[Values] = [
        {"architecture": record.architecture, **row}
        for record in sheet.records("certified", _Certified).values()
        for name, network in record.networks.items()
        for row in _certified_rows(name, network)
    ]
    for point in sheet.records("sparse", _CurvePoint).values():
        rows += _first_layer_rows(point)
    write_certificates(sheet, ({"task": sheet.settings["task"], **row} for row in once(rows)))


def _certified_rows(name: str, network: _Network) -> Iterator[Values]:
    shared = {
        "sample_size": network.size,
        "delta": next(iter(network.certificates.values())).delta,
        "recipe": network.recipe,
        "prior_points": network.prior_points,
        "widths": " ".join(map(str, network.widths)),
    }
    reach = " ".join(map(str, network.reach or ()))
    own = {**shared, "network": name, "test_error": network.test_error, "reach": reach}
    for oracle, certificate in network.certificates.items():
        yield {**own, **oracle_values(oracle, certificate)}
    if theorem := network.theorem13:
        yield {**own, **theorem13_values(theorem)}
    if network.prior_holdout is not None:  # it bounds the prior, so the row is the prior's
        prior = {"network": network.prior, "test_error": network.prior_test_error}
        yield {**shared, **prior, **bound_values("holdout", network.prior_holdout)}


def _first_layer_rows(point: _CurvePoint) -> Iterator[Values]:
    name = f"first-layer-from-{'pretrained' if point.prior_points else 'random'}"
    shared = {
        "architecture": f"{point.width}-{point.width}",
        "sample_size": point.size,
        "delta": point.certificates["sparse"].delta,
        "prior_points": point.prior_points,
    }
    own = {**shared, "network": name, "test_error": point.test_error}
    for oracle, certificate in point.certificates.items():
        yield {**own, **oracle_values(oracle, certificate)}
    if point.prior_points:
        prior = {"network": f"{name}-prior", "test_error": point.prior_test_error}
        yield {**shared, **prior, **bound_values("holdout", point.prior_holdout)}
