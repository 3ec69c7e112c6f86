"""Theorem 13 and the effective dimensionality ratio, on the published recipe's networks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from biasbound.certificates.network import ReluNetwork
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.studies.bounds.published import slopes_at, standardised
from biasbound.studies.bounds.published_records import (
    PenalisedNetwork,
    PenalisedNetworks,
    PlannedNetwork,
    Ratios,
    Shrunk,
    Split,
    TrainedNetworks,
)
from biasbound.studies.bounds.splits import INPUT_LENGTH, Examples, Splits
from biasbound.studies.bounds.stable_zeros import StableZeros
from biasbound.studies.bounds.theorem13 import Theorem13
from biasbound.studies.bounds.weights_file import read_weights, weights_path
from biasbound.support.devices import resolve_device

_RATIO_BINS = 100


def run(job: JobContext) -> None:
    trained = job.record("trained", TrainedNetworks)
    examiner, work = _Examiner(job, trained.split), job.settings["work"]
    record = PenalisedNetworks(
        widths=list(examiner.read(next(iter(work))).widths),
        prior_points=trained.split.reserved,
        networks=[examiner.examine(name, trained.networks[name], **work[name]) for name in work],
        notes=list(examiner.notes),
    )
    if prior := examiner.prior:
        sample = examiner.sample(max(network.size for network in record.networks))
        slopes = slopes_at([weight.float() for weight in prior.weights], sample)
        record = replace(record, prior_test_error=prior.error(*examiner.test), prior_slopes=slopes)
    job.write(record)


class _Examiner:
    def __init__(self, job: JobContext, split: Split) -> None:
        task = input_task(job)
        self.folder, self.notes = job.inputs["trained"], task.notes
        self.device, self.delta = resolve_device(job.device), job.settings["delta"]
        self.splits = Splits(task, split.reserved, split.seed, self.device)
        self.test = standardised(self.splits.test())
        self.input_length = INPUT_LENGTH * math.sqrt(self.splits.features)
        self.prior = self.read("prior") if split.reserved else None

    def read(self, name: str) -> ReluNetwork:
        return ReluNetwork(*read_weights(weights_path(self.folder, name))).to(self.device)

    def sample(self, size: int) -> Examples:
        return standardised(self.splits.sample(size))

    def examine(
        self,
        name: str,
        planned: PlannedNetwork,
        theorem13: bool,
        shrinkings: Sequence[float],
        perturbation: float | None,
    ) -> PenalisedNetwork:
        network, sample = self.read(name), self.sample(planned.size)
        record = PenalisedNetwork(
            penalty=str(planned.recipe),
            size=planned.size,
            test_error=network.error(*self.test),
            distances=[math.sqrt(square) for square in network.squared_distances(self.prior)],
            shrunk=[self._shrunk(network, sample, share) for share in shrinkings],
        )
        zeros = StableZeros(network, *sample, self.input_length)
        if theorem13:
            theorem = Theorem13(zeros, self.prior, self.delta)
            greedy, dense = theorem.best(), theorem.without_sparsity()
            record = replace(record, greedy=greedy, without_sparsity=dense)
        if perturbation:
            counts, _ = np.histogram(zeros.ratios(perturbation).clip(max=1), _RATIO_BINS, (0, 1))
            kept = zeros.kept_shares(perturbation).mean(0)
            record = replace(record, ratios=Ratios((counts / planned.size).tolist(), kept.tolist()))
        return record

    def _shrunk(self, network: ReluNetwork, sample: Examples, share: float) -> Shrunk:
        assert self.prior
        layers = zip(self.prior.weights, network.weights, strict=True)
        between = ReluNetwork([start.lerp(end, share).cpu() for start, end in layers])
        zeros = StableZeros(between.to(self.device), *sample, self.input_length)
        return Shrunk(share, Theorem13(zeros, self.prior, self.delta).best().value)
