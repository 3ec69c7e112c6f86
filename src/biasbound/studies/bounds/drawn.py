"""For scale: `train_certified` on the same samples, with and without its eigenbasis."""

from biasbound.certificates.drawn.train import train_certified
from biasbound.certificates.network import ReluNetwork
from biasbound.pipeline.context import JobContext
from biasbound.studies.bounds.candidates import Bench
from biasbound.studies.bounds.records import Design, DrawnNetwork, DrawnNetworks
from biasbound.support.records import typed


def run(job: JobContext) -> None:
    """Every layer moves, from a prior that is trained for no oracle."""
    bench, settings, networks = Bench(job), job.settings, []
    shape = {key: settings[key] for key in ("width", "prior_points")}
    prior = bench.prior(Design(oracle="global", layer=3, slack=0.0, **shape))
    start = ReluNetwork(prior).to_sequential().float()
    sizes, options = settings["sizes"], {**settings["training"], "device": job.device}
    for size, eigenbasis in [*((size, True) for size in sizes), (max(sizes), False)]:
        sample = bench.splits.sample(size)
        model, certificate = train_certified(
            start,
            sample.x.cpu(),
            sample.y.cpu(),
            bench.delta,
            bench.choices,
            bench.seed,
            eigenbasis=eigenbasis,
            discrete=bench.discrete,
            **options,
        )
        weights = [weight.detach() for weight in model.parameters()]
        measured = {
            "prior": vars(bench.errors(prior, sample)),
            "errors": vars(bench.errors(weights, sample)),
        }
        given = {**shape, "seed": bench.seed, "eigenbasis": eigenbasis}
        terms = certificate.to_record() | given | measured
        networks.append(typed(DrawnNetwork, terms, "a certificate"))
    job.write(DrawnNetworks(networks))
