"""Certify one network of the sparse-bound curves, and compare it with its prior on the test set."""

from biasbound.certificates.certify import holdout_bound
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.study.low_rank_norms import low_rank_certifier
from biasbound.certificates.study.splits import Splits
from biasbound.certificates.study.weights_file import read_weights, weights_path
from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.task_file import input_task
from biasbound.report.records.bound_training import TrainedNetworks
from biasbound.report.records.certificates import CertificateRecord
from biasbound.report.records.sparsity import CurvePoint
from biasbound.support.devices import resolve_device
from biasbound.support.records import typed


def run(job: JobContext) -> None:
    settings, device, task = job.settings, resolve_device(job.device), input_task(job)
    trained, name = job.record("trained", TrainedNetworks), f"sample-{settings['size']}"
    network, prior = (
        ReluNetwork(*read_weights(weights_path(job.inputs["trained"], each))).to(device)
        for each in (name, "prior")
    )
    splits = Splits(task, trained.split.reserved, trained.split.seed, device)
    sample, test = splits.sample(settings["size"]), splits.test()
    delta, choices = settings["delta"], 10 ** settings["choices_exponent"]
    holdout = holdout_bound(prior, *sample, delta / choices, device=device)
    certifier = low_rank_certifier(
        network, prior, sample, delta=delta, choices=choices, rank=settings["rank"]
    )
    certificates = {oracle: certifier.best(oracle)[1] for oracle in settings["oracles"]}
    right, was_right = (each.margins(*test) > 0 for each in (network, prior))
    point = CurvePoint(
        width=settings["width"],
        prior_points=trained.networks[name].prior_points,
        size=settings["size"],
        distance=certifier.distances[0],
        test_error=int((~right).sum()) / len(right),
        prior_test_error=int((~was_right).sum()) / len(right),
        prior_sample_error=prior.error(*sample),
        prior_holdout=holdout,
        mended=int((right & ~was_right).sum()),
        broken=int((~right & was_right).sum()),
        certificates={
            oracle: typed(CertificateRecord, certificate.to_record(), "a certificate")
            for oracle, certificate in certificates.items()
        },
        notes=list(task.notes),
    )
    job.write(point)
