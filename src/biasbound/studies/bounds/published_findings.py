"""What our reading of the COLT paper says of its claims, and what the verdict checks."""

from collections.abc import Iterator
from itertools import pairwise

from biasbound.report.contents import Check, Finding
from biasbound.studies.bounds.marks import bound_cell
from biasbound.studies.bounds.published_study import Family, Study

_NEAR = 0.15  # of a published figure, to count as reproduced
_OUR_READING = "Not reproduced under our reading"


def findings(study: Study) -> Iterator[Finding]:
    for family, ours in _at_largest(study, study.settings.prior_points):
        if (theirs := study.published_curve(family).get(family.largest, 1)) < 1:
            still = [p.value for n in family.networks for p in n.shrunk if not p.share]
            yield Finding(
                f"Theorem 13 gives {theirs:.3f} for hidden widths {family.architecture}",
                "Reproduced" if abs(ours / theirs - 1) < _NEAR else _OUR_READING,
                "The paper leaves some details open. As we read them, its recipe gives "
                f"{_text(ours)}."
                + "".join(f" For the prior itself it gives {_text(each)}." for each in still),
            )
    shallow = [(f, value) for f, value in _at_largest(study, 0) if len(f.widths) == 3]
    if len(shallow) > 1:
        falls = all(a > b for (_, a), (_, b) in pairwise(shallow))
        said = ", ".join(f"{_text(value)} at width {f.architecture}" for f, value in shallow)
        yield Finding(
            "Theorem 13 falls as networks widen",
            "Reproduced" if falls else _OUR_READING,
            f"With a prior of zero it gives {said}.",
        )
    ratios = [(family, family.mean_ratio(own), null) for family, own, null in study.ratios(0)]
    if len(ratios) > 1:
        (narrow, most, _), (wide, least, null) = ratios[0], ratios[-1]
        yield Finding(
            "Wider networks use a smaller share of their weights on each point",
            "Reproduced" if least < null else "Only by arithmetic",
            f"With a prior of zero, the mean share goes from {most:.2f} at widths "
            f"{narrow.architecture} to {least:.2f} at {wide.architecture}. With the narrowest "
            f"network's shares of active units, it would be {null:.2f}.",
        )


def checks(study: Study) -> Iterator[Check]:
    """Each is one training, so only the same seed can be held to it."""
    for prior_points in study.priors:
        for family, curve in study.curves(prior_points):
            network, name = curve[-1], f"theorem13: {family.architecture}"
            name += f", {'trained' if prior_points else 'zero'} prior"
            sizes = (
                f"{network.size:,} points, a prior from {prior_points:,}, {study.settings.sizes}"
            )
            yield Check(f"{name}, test error", [network.test_error], 0.05, sizes)
            if network.greedy:  # one step of its grid of norms is 19%
                yield Check(f"{name}, bound", [network.greedy.value], 0.25, sizes)


def _at_largest(study: Study, prior_points: int) -> list[tuple[Family, float]]:
    curves = study.curves(prior_points)
    return [(family, bound.value) for family, curve in curves if (bound := curve[-1].greedy)]


def _text(bound: float) -> str:
    return bound_cell(bound).text
