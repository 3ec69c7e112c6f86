"""Raw numbers as CSV files, a row for each observation. docs/results.md has the columns."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from biasbound.laws.estimate import Estimate
from biasbound.report.bits.cells import cautioned
from biasbound.report.records.bits import (
    DescentBits,
    DivergedDescent,
    DropoutBits,
    KernelBits,
    ModelBits,
    NetworkBits,
    SpaceBits,
)
from biasbound.report.records.certificates import CertificateRecord, Certified, CertifiedNetwork
from biasbound.report.records.drawn import DrawnModel, DrawnModels
from biasbound.report.records.losses import DropoutLosses, ModelRuns, Networks
from biasbound.report.records.space import SpaceLaw
from biasbound.report.records.sparsity import CurvePoint
from biasbound.report.records.task import TaskRecord
from biasbound.report.sheet import Sheet

_Values = dict[str, Any]  # of one row, by column

_STANDARDISED = "network-standardised"
_LOSSES = ("task", "space", "seed", "loss", "error", "index", "source")
_BITS = (
    *("task", "space", "target", "bits", "low", "high", "method", "extrapolated", "resolved"),
    *("standard_error", "solver_error", "count", "sample_size", "count_bits", "test_points"),
    *("model", "source", "reason", "warnings"),
)
_ORACLE_TERMS = ("sample_error", "uncleared", "empirical_loss", "kl", "complexity", "p")
_THEOREM13_TERMS = ("margin_error", "instability", "complexity", "remainder")
_CERTIFICATES = (
    *("task", "architecture", "network", "method", "sample_size", "bound", "test_error", "vacuous"),
    *("delta", "recipe", "prior_points", "reach", "widths", *_ORACLE_TERMS, "log_settings"),
    *(f"theorem13_{term}" for term in _THEOREM13_TERMS),
    "log_ratio",
)
_DRAWN_TERMS = ("bound", "vacuous", "test_error", "sample_error", "log_ratio", "complexity")


@dataclass(frozen=True)
class _LossesSettings:
    seed: int


@dataclass(frozen=True)
class _CertificatesSettings:
    task: str


def losses(sheet: Sheet) -> None:
    rows = _loss_rows(sheet, sheet.settings_as(_LossesSettings).seed)
    sheet.data("losses", _LOSSES, _by_task(rows), "The test loss of every drawn hypothesis.")


def bits(sheet: Sheet) -> None:
    caption = "The bits of each space at its task's target, and at each trained model's loss."
    sheet.data("bits", _BITS, _by_task(_bits_rows(sheet)), caption)


def certificates(sheet: Sheet) -> None:
    task = sheet.settings_as(_CertificatesSettings).task
    rows = {}
    for record in sheet.records("certified", Certified).values():
        for name, network in record.networks.items():
            for row in _certificate_rows(name, network):
                # Networks that share a prior and a sample share its hold-out bound.
                key = record.architecture, row["network"], row["method"], network.size
                rows[key] = {"task": task, "architecture": record.architecture, **row}
    drawn: list[_Values] = []
    for label, single in sheet.records("drawn", DrawnModels).items():
        own_task, name = label.split("/")
        drawn += _drawn_rows(own_task, name, single.architecture, single.models[0])
    for curve in sheet.records("curves", DrawnModels).values():
        for model in curve.models:
            name = f"drawn-from-{'pretrained' if model.prior_points else 'random'}"
            drawn += _drawn_rows(task, name, curve.architecture, model)
    points = sheet.records("sparse", CurvePoint).values()
    sparse = [{"task": task, **row} for point in points for row in _first_layer_rows(point)]
    caption = "Every bound on a network's test error, with its terms."
    sheet.data("certificates", _CERTIFICATES, [*rows.values(), *sparse, *drawn], caption)


def _by_task(rows: Iterable[_Values]) -> list[_Values]:
    """With each task's rows together, in the order in which they came."""
    tasks: dict[str, list[_Values]] = {}
    for row in rows:
        tasks.setdefault(row["task"], []).append(row)
    return [row for own in tasks.values() for row in own]


def _loss_rows(sheet: Sheet, seed: int) -> Iterator[_Values]:
    def row(task: str, space: str, source: str, **values: Any) -> _Values:
        return {"task": task, "space": space, "source": source, "seed": seed, **values}

    networks: dict[tuple[str, str], dict[int, _Values]] = {}
    for name, space in (("networks", "network"), ("standardised", _STANDARDISED)):
        for label, part in sheet.records(name, Networks).items():
            task = label.partition("/")[0]
            own = networks.setdefault((task, space), {})
            for each in part.networks:  # parts may come in any order
                values = {"index": each.index, "loss": each.loss, "error": each.error_rate}
                own[each.index] = row(task, space, "network", **values)
    for own in networks.values():
        yield from (own[index] for index in sorted(own))
    for task, dropout in sheet.records("dropout", DropoutLosses).items():
        for index, loss in enumerate(dropout.losses):
            yield row(task, "dropout", "dropout", index=index, loss=loss)
    for label, model in sheet.records("zoo", ModelRuns).items():
        task, name = label.split("/", 1)
        for index, run in enumerate(model.runs):
            yield row(task, name, "zoo", index=index, loss=run.loss, error=run.error_rate)
    for label, law in sheet.records("space", SpaceLaw).items():
        task, name = label.split("/", 1)
        for index, loss in enumerate(law.losses):
            known = index if law.is_in_order else None
            yield row(task, name, "spaces", seed=law.seed, index=known, loss=loss)


def _bits_rows(sheet: Sheet) -> Iterator[_Values]:
    kernels, tasks = sheet.records("kernel", KernelBits), sheet.records("task", TaskRecord)
    for task, kernel in kernels.items():
        estimate = cautioned(kernel.estimate, tasks[task], kernel.mean, kernel.n_test)
        yield _bits_row(task, "kernel", "kernel", estimate, test_points=kernel.n_test)
    for task, descent in sheet.records("descent", DescentBits).items():
        estimate = _descent_estimate(descent, kernels[task].target if task in kernels else math.nan)
        yield _bits_row(task, "descent", "descent", estimate, test_points=descent.n_test)
    for task, network in sheet.records("network", NetworkBits).items():
        fit = cautioned(network.fit, tasks[task], network.median, tasks[task].n_test)
        # A record of release 0.1.0 does not name its method.
        yield _bits_row(
            task, "network", "network", fit if network.fit.scale else replace(fit, method="count")
        )
    for task, network in sheet.records("standardised", NetworkBits).items():
        fit = cautioned(network.fit, tasks[task], network.median, tasks[task].n_test)
        yield _bits_row(task, _STANDARDISED, "network", fit)
    for task, dropout in sheet.records("dropout", DropoutBits).items():
        yield _bits_row(task, "dropout", "dropout", dropout.fit)
    for label, space in sheet.records("space", SpaceBits).items():
        task, name = label.split("/", 1)
        yield _bits_row(task, name, "spaces", space.estimate)
    for task, models in sheet.records("models", ModelBits).items():
        for name, model in models.finished.items():
            yield _bits_row(task, "network", "zoo", model.estimate, model=name)


def _bits_row(task: str, space: str, source: str, estimate: Estimate, **more: Any) -> _Values:
    row = {**asdict(estimate), "task": task, "space": space, "source": source, **more}
    row |= {"resolved": estimate.is_resolved, "warnings": " ".join(estimate.warnings)}
    return row if estimate.is_resolved else {**row, "bits": None, "low": None, "high": None}


def _descent_estimate(descent: DescentBits, kernel_target: float) -> Estimate:
    """Of the law that Algorithm 1 ended with: step 5 of the bridge."""
    target = descent.target or kernel_target
    if isinstance(descent, DivergedDescent):
        return Estimate(target, math.nan, method="exact", reason=descent.failure)
    return Estimate(
        target,
        descent.own_bits,
        method="exact",
        reason=descent.own_infinite_reason,
        warnings=tuple(descent.solver.warnings),
    )


def _certificate_rows(name: str, network: CertifiedNetwork) -> Iterator[_Values]:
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
        yield {**own, **_oracle_values(oracle, certificate)}
    if theorem := network.theorem13:
        terms = {f"theorem13_{term}": getattr(theorem, term) for term in _THEOREM13_TERMS}
        yield {**own, **_bounded("theorem13", theorem.value), **terms}
    if network.prior_holdout is not None:  # it bounds the prior, so the row is the prior's
        prior = {"network": network.prior, "test_error": network.prior_test_error}
        yield {**shared, **prior, **_bounded("holdout", network.prior_holdout)}


def _first_layer_rows(point: CurvePoint) -> Iterator[_Values]:
    name = f"first-layer-from-{'pretrained' if point.prior_points else 'random'}"
    shared = {
        "architecture": f"{point.width}-{point.width}",
        "sample_size": point.size,
        "delta": point.certificates["sparse"].delta,
        "prior_points": point.prior_points,
    }
    own = {**shared, "network": name, "test_error": point.test_error}
    for oracle, certificate in point.certificates.items():
        yield {**own, **_oracle_values(oracle, certificate)}
    if point.prior_points:
        prior = {"network": f"{name}-prior", "test_error": point.prior_test_error}
        yield {**shared, **prior, **_bounded("holdout", point.prior_holdout)}


def _bounded(method: str, bound: float) -> _Values:
    return {"method": method, "bound": bound, "vacuous": not bound < 1}


def _oracle_values(oracle: str, certificate: CertificateRecord) -> _Values:
    terms = {term: getattr(certificate, term) for term in _ORACLE_TERMS}
    terms["log_settings"] = math.log(certificate.settings)
    return {**_bounded(oracle, certificate.bound), **terms}


def _drawn_rows(task: str, name: str, architecture: str, model: DrawnModel) -> Iterator[_Values]:
    shared: _Values = {"task": task, "architecture": architecture, "delta": model.delta}
    shared["prior_points"] = model.prior_points
    terms = {term: getattr(model, term) for term in (*_DRAWN_TERMS, "log_settings")}
    yield {**shared, "network": name, "method": "drawn", "sample_size": model.points, **terms}
    if held := model.held_out:
        yield {
            **shared,
            "network": f"{name}-{'prior' if model.prior_points else 'ordinary'}",
            **_bounded("single-holdout", held.bound),
            "sample_size": held.points,
            "test_error": held.test_error,
            "sample_error": held.errors / held.points,
        }
