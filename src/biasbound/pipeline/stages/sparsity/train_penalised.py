"""Train one prior, and networks under each reading of the published penalty."""

from biasbound.certificates.study.penalties import default_weights, standardised, train_penalised
from biasbound.certificates.study.splits import Splits
from biasbound.certificates.study.weights_file import weights_path, write_weights
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.report.records.bound_training import TrainedNetworks
from biasbound.support.devices import resolve_device
from biasbound.support.errors import SettingError
from biasbound.support.progress import progress
from biasbound.support.records import typed


def run(job: JobContext) -> None:
    planned = typed(TrainedNetworks, dict(job.settings), "the plan of networks", SettingError)
    device, split, sgd = resolve_device(job.device), planned.split, job.settings["sgd"]
    splits = Splits(input_task(job), split.reserved, split.seed, device)
    widths = [splits.features, *job.settings["hidden"], splits.classes]
    start, centre = default_weights(widths, split.seed, device), None
    if split.reserved:
        points = standardised(splits.prior_points(split.reserved))
        start = centre = train_penalised(start, None, points, None, seed=split.seed, **sgd)
        write_weights(weights_path(job.folder, "prior"), centre)
    with progress("Training", len(planned.networks)) as advance:
        for name, network in job.settings["networks"].items():
            sample, penalty = standardised(splits.sample(network["size"])), network["recipe"]
            weights = train_penalised(start, centre, sample, penalty, seed=split.seed + 1, **sgd)
            write_weights(weights_path(job.folder, name), weights)
            advance(1)
    job.write(planned)
