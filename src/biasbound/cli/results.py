"""How `bits` and `tail` show what they measured: as text, as JSON or in a figure."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from biasbound.cli.measure import Measured
from biasbound.cli.output import aligned, figures, print_json, remark, say
from biasbound.laws.estimate import Estimate
from biasbound.support.checks import figure_path, positive_number


def check_request(targets: Sequence[float], plot: Path | None) -> None:
    """Before any work, so that a slip in these does not show only after hours of it."""
    for target in targets:
        positive_number(target, "--target")
    if plot is not None:
        figure_path(plot, "--plot")


def present(measured: Measured, as_json: bool, plot: Path | None) -> None:
    """The numbers come before the figure, so that a failure to write it loses nothing."""
    warnings = (warning for estimate in measured.estimates for warning in estimate.warnings)
    remark("warning", dict.fromkeys(warnings))
    if as_json:
        for estimate in measured.estimates:
            print_json(_record(estimate, measured))
    else:
        paragraphs = [_paragraph(estimate, measured.n_test) for estimate in measured.estimates]
        say("\n\n".join([aligned(measured.facts), *paragraphs]))
    if plot is not None:
        from biasbound.cli.plot import draw

        draw(measured, plot)
        remark("note", [f"The figure is in {plot}."])


def _record(estimate: Estimate, measured: Measured) -> dict[str, Any]:
    record: dict[str, Any] = {"target": estimate.target, "bits": estimate.bits}
    if estimate.reason:
        record["reason"] = estimate.reason
    if measured.n_test:
        record["bits_per_test_point"] = estimate.bits / measured.n_test
    record["resolved"] = estimate.is_resolved
    if estimate.method == "exact":
        record |= {"interval": None, "solver_error": estimate.solver_error}
    else:
        record["interval"] = estimate.low, estimate.high
        record |= {key: getattr(estimate, key) for key in ("extrapolated", "count", "count_bits")}
    return record | {"method": estimate.method} | measured.record | {"warnings": estimate.warnings}


def _paragraph(estimate: Estimate, n_test: int | None) -> str:
    explain = _explain_exact if estimate.method == "exact" else _explain_sampled
    lines = [f"Target {estimate.target:g}: {_headline(estimate, n_test)}", *explain(estimate)]
    return "\n  ".join(filter(None, lines))


def _headline(estimate: Estimate, n_test: int | None) -> str:
    if not estimate.is_resolved:
        return "unresolved"
    if estimate.reason:
        return "infinite bits" if math.isinf(estimate.bits) else "no estimate"
    each = f", {figures(estimate.bits / n_test)} per test point" if n_test else ""
    return f"{figures(estimate.bits)} bits{each}"


def _explain_exact(estimate: Estimate) -> list[str | None]:
    if not estimate.is_resolved:
        found = "infinite" if math.isinf(estimate.bits) else figures(estimate.bits)
        return [f"The solver gives {found} bits, but cannot say how large its error is."]
    error = estimate.solver_error or 0.0
    size = "under 0.01" if error < 0.01 else f"{error:,.0f}" if error > 10 else f"{error:.2g}"
    return [
        estimate.reason,
        f"No sampling, so no interval. The solver's estimated error is {size} bits.",
    ]


def _explain_sampled(estimate: Estimate) -> list[str | None]:
    low, high, count_bits = (
        figures(cast(float, bits)) for bits in (estimate.low, estimate.high, estimate.count_bits)
    )
    is_fitted = estimate.method == "fit"
    condition = ", if the losses follow that law" if is_fitted else ""
    as_bits = f", which is {count_bits} bits" if estimate.count else ""
    lines = [
        estimate.reason,
        f"95% interval: {low} to {high} bits{condition}.",
        f"{estimate.count:,} of {estimate.sample_size:,} losses reach the target{as_bits}.",
    ]
    if estimate.extrapolated and is_fitted:
        lines.append("The target lies outside the sampled losses: this is an extrapolation.")
    return lines
