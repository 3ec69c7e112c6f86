"""Certify one architecture's networks, and measure them and their priors on the test set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import torch

from biasbound.certificates.certify import certify_each, holdout_bound
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.oracles.registry import oracle_class
from biasbound.certificates.study.sensitivity import LocalSensitivity
from biasbound.certificates.study.splits import INPUT_LENGTH, Points, Splits
from biasbound.certificates.study.theorem13 import Theorem13
from biasbound.certificates.study.weights_file import read_weights, weights_path
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.support.devices import resolve_device
from biasbound.support.errors import ModelError
from biasbound.support.records import Record

_RATIO_BINS = 50
_PROFILE_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def run(job: JobContext) -> None:
    trained = job.record("trained")
    examiner, described = _Examiner(job, trained["split"]), trained["networks"]
    networks = {
        name: {**described[name], **examiner.examine(name, described[name], work)}
        for name, work in job.settings["work"].items()
    }
    job.write(
        {
            "architecture": job.settings["architecture"],
            "networks": networks,
            "notes": examiner.notes,
        }
    )


class _Examiner:
    def __init__(self, job: JobContext, split: Mapping[str, int]) -> None:
        task = input_task(job)
        self.folder, self.notes = job.inputs["trained"], task.notes
        self.device = resolve_device(job.device)
        self.delta, self.choices = job.settings["delta"], 10 ** job.settings["choices_exponent"]
        self.splits = Splits(task, **split, device=self.device)
        self.test = self.splits.test()
        self.prior_terms = cache(self._prior_terms)

    def examine(self, name: str, described: Mapping[str, Any], work: Mapping[str, Any]) -> Record:
        network, prior = self._read(name), self._read(described["prior"])
        sample, squares = self.splits.sample(described["size"]), network.squared_distances(prior)
        oracles = [o for o in work["oracles"] if _covers(o, network, squares)]
        certificates = certify_each(
            network, *sample, prior, self.delta, oracles, choices=self.choices, device=self.device
        )
        ratios = certificates["sparse"].dimension_ratios
        record: Record = {
            "widths": network.widths,
            "dead_units": _dead_units(network, sample),
            "test_error": network.error(*self.test),
            "distance": math.sqrt(sum(squares)),
            "certificates": {oracle: c.to_record() for oracle, c in certificates.items()},
            "ratio_shares": np.histogram(ratios, _RATIO_BINS, (0, 1))[0] / len(ratios),
        }
        if described["prior_points"]:
            record |= self.prior_terms(*map(described.get, ("prior", "prior_points", "size")))
        if work["theorem13"]:
            options = {"input_length": INPUT_LENGTH, "delta": self.delta, "choices": self.choices}
            bound = Theorem13(network, prior, *sample, **options).best()
            record["theorem13"] = {"value": bound.value, **asdict(bound)}
        if count := work["profile_points"]:
            record["profile"] = _profile(LocalSensitivity(network.weights, sample.x[:count]))
        return record

    def _read(self, name: str) -> ReluNetwork:
        return ReluNetwork(*read_weights(weights_path(self.folder, name))).to(self.device)

    def _prior_terms(self, name: str, count: int, size: int) -> Record:
        prior, sample = self._read(name), self.splits.sample(size)
        delta = self.delta / self.choices
        return {
            "prior_own_error": prior.error(*self.splits.prior_points(count)),
            "prior_test_error": prior.error(*self.test),
            "prior_holdout": holdout_bound(prior, *sample, delta, device=self.device),
        }


def _covers(oracle: str, network: ReluNetwork, squares: Sequence[float]) -> bool:
    try:
        oracle_class(oracle)(network).check_moved([square > 0 for square in squares])
    except ModelError:
        return False
    return True


def _dead_units(network: ReluNetwork, sample: Points) -> int:
    """Hidden units that are on for no point of the sample."""
    blocks = (torch.cat(network.pre_activations(x)[:-1], 1).amax(0) for x in sample.x.split(8192))
    return int((torch.stack(list(blocks)).amax(0) <= 0).sum())


def _profile(local: LocalSensitivity) -> Record:
    """Median sensitivity, relative to the global one, and median radius, as sparsity grows."""
    whole = local.global_().value

    def medians(value: torch.Tensor, radius: torch.Tensor) -> Record:
        return {"value": float((value / whole).nanmedian()), "radius": float(radius.median())}

    profile: Record = {"jacobian": medians(*local.jacobian()), "context": [], "level": []}
    for share in _PROFILE_SHARES:
        sparsity = [int(share * values.shape[1]) for values in local.gated]
        in_context = medians(*local.in_context(local.deepest_context(sparsity)))
        if in_context["radius"] == 0:
            break
        profile["context"].append({"share": share, **in_context})
        profile["level"].append({"share": share, **medians(*local.at_level(sparsity))})
    return profile
