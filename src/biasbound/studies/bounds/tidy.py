"""certificates.csv: every bound of the study, with its terms."""

import math
from collections.abc import Iterable, Iterator

from biasbound.report.sheet import Sheet
from biasbound.report.table import Values
from biasbound.studies.bounds.designs import certified, certified_draw, certified_prior
from biasbound.studies.bounds.published_records import PenalisedNetworks, Theorem13Bound
from biasbound.studies.bounds.published_report import THEOREM13_TERMS
from biasbound.studies.bounds.records import (
    CertificateRecord,
    DrawnNetwork,
    DrawnNetworks,
    Network,
    Networks,
)

_ORACLE_TERMS = ("sample_error", "uncleared", "empirical_loss", "kl", "complexity", "p")
_DRAWN_TERMS = ("bound", "vacuous", "delta", "prior_points", "log_ratio", "log_settings")
_CERTIFICATES = (
    *("task", "architecture", "network", "method", "sample_size", "bound", "test_error", "vacuous"),
    *("delta", "recipe", "prior_points", "reach", "widths", *_ORACLE_TERMS, "log_settings"),
    *(f"theorem13_{term}" for term in THEOREM13_TERMS),
    "log_ratio",
)


def certificates(sheet: Sheet) -> None:
    rows: list[Values] = []
    choices, designs = 10 ** sheet.settings["choices_exponent"], sheet.settings["designs_exponent"]
    for group in ("candidates", "curves", "activity"):
        for record in sheet.records(group, Networks).values():
            for network in record.networks:
                rows += _oracles_rows(network, choices, designs)
    for drawn in sheet.records("drawn", DrawnNetworks).values():
        rows += (_drawn_row(certified_draw(network, designs)) for network in drawn.networks)
    for family in sheet.records("penalised", PenalisedNetworks).values():
        rows += _published_rows(family, sheet.settings["delta"])
    write_certificates(sheet, ({"task": sheet.settings["task"], **row} for row in once(rows)))


def write_certificates(sheet: Sheet, rows: Iterable[Values]) -> None:
    caption = "Every bound on a network's test error, with its terms."
    sheet.data("certificates", _CERTIFICATES, rows, caption)


def once(rows: Iterable[Values]) -> Iterable[Values]:
    """Networks that share a prior and a sample share its hold-out bound."""
    keys = ("architecture", "network", "method", "sample_size")
    return {tuple(row[key] for key in keys): row for row in rows}.values()


def bound_values(method: str, bound: float) -> Values:
    return {"method": method, "bound": bound, "vacuous": not bound < 1}


def oracle_values(oracle: str, certificate: CertificateRecord) -> Values:
    terms = {term: getattr(certificate, term) for term in _ORACLE_TERMS}
    terms["log_settings"] = math.log(certificate.settings)
    return {**bound_values(oracle, certificate.bound), **terms}


def theorem13_values(theorem: Theorem13Bound) -> Values:
    terms = {f"theorem13_{term}": getattr(theorem, term) for term in THEOREM13_TERMS}
    return {**bound_values("theorem13", theorem.value), **terms}


def _oracles_rows(network: Network, choices: int, designs: int) -> Iterator[Values]:
    design, first = network.design, next(iter(network.certificates.values()))
    shared = {
        "architecture": f"{design.width}-{design.width}",
        "sample_size": network.size,
        "delta": first.delta,
        "recipe": f"for-{design.oracle}",
        "prior_points": design.prior_points,
    }
    own = {"network": f"seed-{network.seed}-{network.name}", "test_error": network.errors.test}
    own["reach"] = " ".join(f"{distance:g}" for distance in first.distances)
    for oracle, certificate in network.certificates.items():
        yield {**shared, **own, **oracle_values(oracle, certified(certificate, designs))}
    if design.prior_points:  # it bounds the prior, so the row is the prior's
        prior = {"network": f"seed-{network.seed}-{design.name}", "test_error": network.prior.test}
        prior["sample_error"] = network.prior.sample
        bound = certified_prior(network, first.delta / choices, designs)
        yield {**shared, **prior, **bound_values("holdout", bound)}


def _drawn_row(network: DrawnNetwork) -> Values:
    basis = "" if network.eigenbasis else "-no-eigenbasis"
    return {
        "architecture": f"{network.width}-{network.width}",
        "network": f"seed-{network.seed}-drawn-prior-{network.prior_points}{basis}",
        "method": "drawn",
        "sample_size": network.points,
        "test_error": network.errors.test,
        "sample_error": network.errors.sample,
        **{term: getattr(network, term) for term in (*_DRAWN_TERMS, "complexity")},
    }


def _published_rows(family: PenalisedNetworks, delta: float) -> Iterator[Values]:
    for network in family.networks:
        if network.greedy:
            yield {
                "architecture": "-".join(map(str, family.widths[1:-1])),
                "network": f"{network.penalty}-prior-{family.prior_points}",
                "sample_size": network.size,
                "test_error": network.test_error,
                "delta": delta,
                "recipe": "published",
                "prior_points": family.prior_points,
                **theorem13_values(network.greedy),
            }
