"""Set laws fitted to small disjoint sets of losses against the measured tail."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.rare.fits import (
    CHI_SQUARED,
    LAWS,
    Answers,
    Questions,
    fit_every_law,
)
from biasbound.pipeline.stages.rare.measured import measure
from biasbound.spaces.rare.tail import RareTail
from biasbound.support.errors import ConvergenceError
from biasbound.support.records import Record, read_arrays

TOLERANCE_BITS = 1.0
_CURVE_POINTS = 79
_SETS_PER_WORKER = 8  # fewer do not repay the start of a process
_SHARES = np.concatenate([[0.001, 0.003], np.linspace(0.01, 0.99, 50), [0.997]])


def run(job: JobContext) -> None:
    losses, tail = _brute_force(job), _tail(job)
    ordered = np.sort(losses)
    finite = ordered[np.isfinite(ordered)]
    if not len(finite):
        raise ConvergenceError("every small network diverged: lower rare.learning_rate")
    depths = job.settings["bits"]
    reached = {bits: target for bits in depths if (target := tail.target_at(bits))}
    rows = [{"depth": bits, **measure(target, tail, ordered)} for bits, target in reached.items()]
    lowest = min([finite[0], *reached.values()])
    grid = np.linspace(np.median(finite), lowest, _CURVE_POINTS)
    curve = [measure(float(target), tail, ordered) for target in grid]

    row_targets, quantiles = np.array(list(reached.values())), np.quantile(finite, _SHARES)
    shares = _SHARES * len(finite) / len(losses)
    questions = Questions(
        np.append(row_targets, grid), row_targets, shares, quantiles, job.settings["censor"]
    )
    count, size = job.settings["fit_sets"], job.settings["fit_size"]
    sets = _fit_sets(questions, losses[: count * size].reshape(count, size), job.threads)
    density, edges = np.histogram(finite, 60, range=(quantiles[0], quantiles[-1]))
    job.write(
        {
            "settings": job.settings,
            "brute_force": len(losses),
            "diverged": len(losses) - len(finite),
            "median_loss": np.median(finite),
            "repeats": len(tail.losses),
            "levels": tail.levels,
            "trainings": tail.trainings,
            "pilot_trainings": tail.pilot_trainings,
            "not_reached": [bits for bits in depths if bits not in reached],
            "rows": rows,
            "curve": curve,
            "histogram": {"edges": edges, "density": density / np.diff(edges) / len(losses)},
            "quantiles": quantiles,
            "tolerance": TOLERANCE_BITS,
            "laws": {
                law: _summary(law, sets, rows, curve)
                for law in LAWS
                if any(law in answers for answers in sets)
            },
        }
    )


def holds_to(bits: Iterable[float], points: Sequence[Record]) -> Record:
    """The deepest measured bits before a law first strays beyond the tolerance, if it does."""
    deepest = None
    for predicted, point in zip(bits, points, strict=True):
        if point["reference"] is None:
            break
        if abs(predicted - point["reference"]["bits"]) > TOLERANCE_BITS:
            return {"bits": deepest, "fails": True}
        deepest = point["reference"]["bits"]
    return {"bits": deepest, "fails": False}


def coverage(intervals: np.ndarray, reference: Record | None) -> float | None:
    """The share of intervals that come within two standard errors of the measured bits."""
    if reference is None:
        return None
    bits, margin = reference["bits"], 2 * reference["standard_error"]
    return float(np.mean((intervals[:, 0] <= bits + margin) & (intervals[:, 1] >= bits - margin)))


def _summary(
    law: str, sets: list[dict[str, Answers]], rows: list[Record], curve: list[Record]
) -> Record:
    fits = [answers[law] for answers in sets if law in answers]
    # Without interpolation, because a shifted law's bits can be infinite.
    spread = np.quantile([fit.bits for fit in fits], [0.05, 0.5, 0.95], axis=0, method="nearest")
    gains = [
        answers[law].log_likelihood - answers[CHI_SQUARED].log_likelihood
        for answers in sets
        if {law, CHI_SQUARED} <= answers.keys()
    ]
    summary = {
        "fits": len(fits),
        "rows": dict(zip(("low", "median", "high"), spread[:, : len(rows)], strict=True)),
        "curve": dict(zip(("low", "median", "high"), spread[:, len(rows) :], strict=True)),
        "holds": holds_to(spread[1, len(rows) :], curve),
        "density": np.median([fit.density for fit in fits], axis=0),
        "cdf_gap": np.median([fit.cdf_gap for fit in fits]),
        "log_likelihood_gain": np.median(gains) if gains else None,
    }
    if fits[0].intervals is not None:
        intervals = np.array([fit.intervals for fit in fits])
        summary["coverage"] = [
            coverage(intervals[:, index], row["reference"]) for index, row in enumerate(rows)
        ]
        summary["judged_poor"] = sum(bool(fit.judged_poor) for fit in fits) / len(fits)
    return summary


def _fit_sets(questions: Questions, sets: np.ndarray, threads: int) -> list[dict[str, Answers]]:
    fit = partial(fit_every_law, questions)
    if (workers := min(threads, len(sets) // _SETS_PER_WORKER)) < 2:
        return list(map(fit, sets))
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        return list(pool.map(fit, sets))


def _brute_force(job: JobContext) -> np.ndarray:
    files = (job.inputs["brute_force"] / name for name in job.record("brute_force")["files"])
    return np.concatenate([read_arrays(file)["losses"] for file in files]).astype(np.float64)


def _tail(job: JobContext) -> RareTail:
    record = job.record("splitting")
    losses = read_arrays(job.inputs["splitting"] / record["file"])["losses"]
    levels = np.array(record["levels"])
    return RareTail(levels, losses, record["pilot_trainings"], record["stalled"])
