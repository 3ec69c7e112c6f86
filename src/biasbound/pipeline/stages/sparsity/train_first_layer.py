"""Train one prior, and move its first layer on each sample. The test set is not touched."""

from dataclasses import replace

from biasbound.certificates.study.first_layer import nearest_improvement, train_for_sparse_bound
from biasbound.certificates.study.recipes import train_stable
from biasbound.certificates.study.splits import Splits
from biasbound.certificates.study.training import initial_weights, without_dead_units
from biasbound.certificates.study.weights_file import weights_path, write_weights
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.report.records.bound_training import PlannedNetwork, Split, TrainedNetworks
from biasbound.support.devices import resolve_device
from biasbound.support.progress import progress


def run(job: JobContext) -> None:
    settings, device = job.settings, resolve_device(job.device)
    split, count = Split(**settings["split"]), settings["prior_points"]
    splits, seed = Splits(input_task(job), split.reserved, split.seed, device), split.seed
    prior = initial_weights([splits.features, *settings["hidden"], splits.classes], seed, device)
    if count:
        points = splits.prior_points(count)
        prior = train_stable(prior, points, seed=seed, **settings["stable"])
        prior = without_dead_units(prior, points.x)
    write_weights(weights_path(job.folder, "prior"), prior)
    networks = {}
    with progress("Training", len(settings["sizes"])) as advance:
        for size in settings["sizes"]:
            sample = splits.sample(size)
            network = PlannedNetwork(prior="prior", prior_points=count, size=size)
            if count:
                options = settings["from_pretrained"]
                move, weights = nearest_improvement(prior, sample, seed=seed + 1, **options)
                network = replace(network, reach=[move, 0.0, 0.0])
            else:
                options = settings["from_random"]
                weights = train_for_sparse_bound(prior, sample, seed=seed + 1, **options)
            networks[f"sample-{size}"] = network
            write_weights(weights_path(job.folder, f"sample-{size}"), weights)
            advance(1)
    job.write(TrainedNetworks(split, networks))
