"""Do the fast sampler's losses have the plain loop's distribution?

Training is chaotic, so after some steps two paths agree only in law. The medians must be within
three standard errors, and the interquartile ranges within 30%. The two sides use different seeds,
so that the standard error, which assumes independent samples, is the right one.

    python benchmarks/sampler_agreement.py
    python benchmarks/sampler_agreement.py --device cuda    # bfloat16 on a GPU that has it
    python benchmarks/sampler_agreement.py --task mnist-5k --count 40 --epochs 2
"""

import argparse
import sys

import numpy as np
import torch
from scipy.stats import bootstrap, iqr

import biasbound as bb


def train(options, seed, **settings):
    space = bb.NetworkSpace(options.width, options.depth, options.epochs, **settings)
    task = bb.load_task(options.task, train=options.train, test=options.test)
    workers = torch.get_num_threads()
    networks = sorted(space.train(task, range(options.count), seed, workers), key=lambda n: n.index)
    name = f"{networks[0].method}, {networks[0].precision}, {space.device}"
    return name, np.array([network.loss for network in networks])


def median_error(losses):
    return bootstrap([losses], np.median, method="percentile", rng=0).standard_error


def agrees(name, losses, plain):
    """Prints a row of the table. A diverged network fails the comparison."""
    error = median_error(losses)
    gap = (np.median(losses) - np.median(plain)) / np.hypot(error, median_error(plain))
    ratio = iqr(losses) / iqr(plain)
    verdict = bool(abs(gap) <= 3 and abs(ratio - 1) <= 0.3)
    print(
        f"{name:26}{np.median(losses):10.6f}{error:10.6f}{iqr(losses):10.6f}"
        + (
            ""
            if losses is plain
            else f"{gap:+9.2f}{ratio:11.2f}  {'agrees' if verdict else 'DIFFERS'}"
        )
    )
    return verdict


def read_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="mnist")
    parser.add_argument("--device", default="cpu", help="of the fast side")
    parser.add_argument("--plain-device", default="cpu")
    parser.add_argument("--precision", nargs="+", default=["auto"])
    sizes = {"train": 4000, "test": 1000, "count": 200, "width": 64, "depth": 4, "epochs": 10}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args()


def main():
    options = read_options()
    sides = [train(options, 0, sampler="plain", device=options.plain_device)]
    sides += [train(options, 1, precision=p, device=options.device) for p in options.precision]
    size = f"width {options.width}, depth {options.depth}, {options.epochs} epochs"
    print(f"{options.task} ({options.train:,} points), {size}, {options.count} networks each")
    print(f"{'':26}{'median':>10}{'s.e.':>10}{'IQR':>10}{'gap/s.e.':>9}{'IQR ratio':>11}")
    verdicts = [agrees(name, losses, plain=sides[0][1]) for name, losses in sides]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
