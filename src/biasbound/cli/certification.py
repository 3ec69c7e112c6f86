"""Certifies saved weights on a user's points, and says what the bound rests on."""

from pathlib import Path
from typing import Any

import numpy as np

from biasbound.certificates.certificate import Certificate
from biasbound.certificates.certify import certify
from biasbound.cli.output import aligned, print_json, remark, say
from biasbound.cli.weights import SavedNetwork, read_network
from biasbound.support.errors import DataError
from biasbound.tasks.files.columns import listed
from biasbound.tasks.files.output_indices import output_indices
from biasbound.tasks.files.points import Points

ASSUMPTIONS = (
    "The points are an i.i.d. sample of the test distribution: not augmented, repeated, or "
    "filtered by how the network does on them.",
    "The prior, the architecture and any scaling of the inputs were fixed without these points.",
    "The network is the one printed here, with a ReLU between each two layers and nothing else.",
    "If you report the best of several priors, architectures or oracles, --choices counts them.",
)


def certify_files(
    weights: Path,
    points: Points,
    prior: Path | None,
    *,
    layers: list[str] | None,
    classes: list[str] | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """`settings` go to `biasbound.certify`. The points are used as they are stored."""
    saved = read_network(weights, layers)
    centre = None if prior is None else read_network(prior, layers)
    inputs, *_, outputs = saved.network.widths
    x = points.x.reshape(len(points.x), -1)
    if x.shape[1] != inputs:
        names = f" ({listed(points.features)})" if points.features else ""
        raise DataError(
            f"{points.file} has {x.shape[1]:,} features{names}, but the first layer of {weights} "
            f"takes {inputs:,}"
        )
    y = output_indices(points, outputs, classes)
    notes = [*points.notes, *saved.notes, *(centre.notes if centre else [])]
    if absent := sorted(set(range(outputs)) - set(y.tolist())):
        notes.append(f"No point has the class of output {listed(absent)}, counting from 0.")
    remark("note", notes)

    certificate = certify(saved.network, x, y, centre.network if centre else None, **settings)
    warnings = _warnings(certificate, y, has_prior=prior is not None)
    remark("warning", warnings)
    facts = {
        "Network": _diagram(saved),
        "Inputs": listed(points.features) or f"{inputs:,} numbers a point",
        "Outputs": listed(classes or range(outputs)),
        "Error": f"{certificate.sample_error:.2%} of the {len(y):,} points in {points.file}",
        "Prior": str(prior or "zero weights"),
    }
    caveats = "\n- ".join(["It holds only if (none of this can be checked):", *ASSUMPTIONS])
    if as_json:
        remark("note", [f"The network is {facts['Network']}.", f"Its error is {facts['Error']}."])
        about = {"widths": saved.network.widths, "layers": saved.layers, "activation": "relu"}
        said = {"assumptions": ASSUMPTIONS, "notes": notes, "warnings": warnings}
        print_json(certificate.to_record() | about | said)
    else:
        say(f"{aligned(facts)}\n\n{certificate}\n\n{caveats}")


def _diagram(saved: SavedNetwork) -> str:
    network = saved.network
    return " -> ReLU -> ".join(
        f"Linear[{name}]({weight.shape[1]}, {len(weight)}{', no bias' if bias is None else ''})"
        for name, weight, bias in zip(saved.layers, network.weights, network.biases, strict=True)
    )


def _warnings(certificate: Certificate, y: np.ndarray, has_prior: bool) -> list[str]:
    warnings = []
    error, guessing = certificate.sample_error, 1 - np.bincount(y).max() / len(y)
    if error > 0 and error >= guessing / 2:
        warnings.append(
            f"The rebuilt network errs on {error:.1%} of the points, and always guessing the "
            f"commonest class on {guessing:.1%}. If yours did better, check the activation, the "
            "order of the columns and classes, and the scaling of the inputs."
        )
    if has_prior and not any(certificate.distances):
        warnings.append(
            "The prior equals the network, so the bound holds only if the network was not trained "
            "on these points."
        )
    if certificate.vacuous and not has_prior:
        warnings.append(
            "With a prior of zeros the bound is often vacuous. Train one on other points."
        )
    return warnings
