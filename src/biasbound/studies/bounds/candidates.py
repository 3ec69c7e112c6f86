"""Train and certify the candidates for each bound, and follow the best to smaller samples."""

import math
from functools import cached_property

import torch

from biasbound.certificates.assumptions import check_sample
from biasbound.certificates.certify import Certifier, holdout_bound
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.sample import Sample
from biasbound.certificates.study.outputs import margins, pre_activations
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.layout import PUBLISHED
from biasbound.pipeline.stages.task_file import input_task
from biasbound.studies.bounds.moves import Mover, Recipe
from biasbound.studies.bounds.priors import train_prior
from biasbound.studies.bounds.records import (
    CertificateRecord,
    Design,
    Errors,
    Network,
    Networks,
    best,
)
from biasbound.studies.bounds.splits import Examples, Splits
from biasbound.studies.bounds.training import Weights
from biasbound.studies.bounds.weights_file import read_weights, weights_path, write_weights
from biasbound.support.advice import as_key_of, options_spelled
from biasbound.support.atomic import write_bytes
from biasbound.support.devices import resolve_device
from biasbound.support.errors import SettingError
from biasbound.support.progress import progress
from biasbound.support.records import typed
from biasbound.support.torch_state import flushed_subnormals


def run(job: JobContext) -> None:
    """On the largest sample, each design moves as little as each requirement allows."""
    bench, settings, networks = Bench(job), job.settings, []
    designs = typed(list[Design], settings["designs"], "the designs", SettingError)
    sample = bench.splits.sample(settings["size"])
    with progress("Training and certifying", len(designs)) as advance:
        for design in designs:
            prior = bench.prior(design)
            write_weights(weights_path(job.folder, design.name), prior)
            mover, before = bench.mover(prior, design, sample), bench.errors(prior, sample)
            for improvement in settings["improvements"]:
                with flushed_subnormals():
                    weights = mover.least(bench.allowed(before, improvement), improvement)
                networks.append(bench.examine(weights, mover, design, sample, improvement))
                write_weights(weights_path(job.folder, networks[-1].name), weights)
            advance(1)
    job.write(Networks(networks, bench.notes))


def curves(job: JobContext) -> None:
    """Each oracle's best design moves as far on the smaller samples as it did on the largest."""
    bench, settings, networks = Bench(job), job.settings, []
    folders = {
        network.name: (network, job.inputs[f"candidates/{label}"])
        for label, record in job.records("candidates", Networks).items()
        for network in record.networks
        if network.improvement == settings["improvement"]
    }
    pool = [network for network, _ in folders.values()]
    winners = {oracle: won for oracle in settings["oracles"] if (won := best(pool, oracle))}
    for name in dict.fromkeys(winner.name for winner in winners.values()):
        (winner, folder), design = folders[name], folders[name][0].design
        oracles = [oracle for oracle, each in winners.items() if each is winner]
        if design.prior_points and {"global", "sparse"} & {*oracles}:
            for path in (weights_path(folder, each) for each in (name, design.name)):
                write_bytes(job.folder / PUBLISHED / path.name, path.read_bytes())
        prior = [w.to(bench.device) for w in read_weights(weights_path(folder, design.name))[0]]
        for sample in map(bench.splits.sample, settings["sizes"]):
            mover = bench.mover(prior, design, sample)
            with flushed_subnormals():
                weights = mover.within(winner.distance)
            networks.append(
                bench.examine(weights, mover, design, sample, winner.improvement, oracles)
            )
    job.write(Networks(networks, bench.notes))


class Bench:
    """One seed's split of the task. The test points are only ever measured on."""

    def __init__(self, job: JobContext) -> None:
        task, self.settings = input_task(job), job.settings
        self.seed, self.device = self.settings["seed"], resolve_device(job.device)
        self.splits = Splits(task, self.settings["reserved"], self.seed, self.device)
        self.delta, self.choices = self.settings["delta"], 10 ** self.settings["choices_exponent"]
        self.notes, self.discrete = list(task.notes), self.settings.get("discrete", False)
        with options_spelled(as_key_of("bounds")):
            check_sample(task.x_train, task.y_train, self.discrete)

    @cached_property
    def test(self) -> Examples:
        return self.splits.test()

    def prior(self, design: Design) -> Weights:
        with flushed_subnormals():
            return train_prior(design, self.splits, seed=self.seed, **self.settings["stable"])

    def mover(self, prior: Weights, design: Design, sample: Examples) -> Mover:
        return Mover(prior, design, sample, Recipe(**self.settings["move"]), self.seed + 1)

    def allowed(self, prior: Errors, improvement: float) -> float:
        """The requirement: the most error on the sample."""
        return min((1 - improvement) * prior.sample, self.settings["most_error"])

    def errors(self, weights: Weights, sample: Examples) -> Errors:
        weights = [weight.to(self.device) for weight in weights]
        found = (margins(pre_activations(weights, x)[-1], y) for x, y in (sample, self.test))
        return Errors(*(int((each <= 0).sum()) / len(each) for each in found))

    def examine(
        self,
        weights: Weights,
        mover: Mover,
        design: Design,
        sample: Examples,
        improvement: float,
        oracles: list[str] | None = None,
    ) -> Network:
        network, prior = self._exact(weights), self._exact(mover.prior)
        distances = [math.sqrt(square) for square in network.squared_distances(prior)]
        certifier = Certifier(Sample(network, *sample), distances, self.delta, self.choices)
        certificates = {
            oracle: typed(CertificateRecord, certifier.best(oracle)[1].to_record(), "a certificate")
            for oracle in oracles or self.settings["oracles"]
            if oracle != "gradient" or design.layer > 1  # it has no proof for the first layer
        }
        before, after = self.errors(mover.prior, sample), self.errors(weights, sample)
        on = torch.cat([values > 0 for values in pre_activations(weights, sample.x)[:-1]], 1)
        delta = self.delta / self.choices
        return Network(
            design=design,
            seed=self.seed,
            size=len(sample.y),
            improvement=improvement,
            meets=after.sample <= self.allowed(before, improvement),
            distance=max(distances),
            prior=before,
            errors=after,
            random_move=self.errors(mover.at_random(max(distances)), sample),
            # The whole training set has been checked for copies.
            prior_holdout=holdout_bound(prior, *sample, delta, discrete=True, device=self.device),
            active=int(on.sum()) / on.numel(),
            silent=int((~on.any(0)).sum()) / on.shape[1],
            certificates=certificates,
        )

    def _exact(self, weights: Weights) -> ReluNetwork:
        return ReluNetwork(weights).to(self.device)
