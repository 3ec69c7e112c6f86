"""Do the fast sampler's losses have the plain loop's distribution?

Training is chaotic, so after some steps two paths agree only in law. The medians must be within
three standard errors, and the interquartile ranges within 30%. The two sides use different seeds,
so that the standard error, which assumes independent samples, is the right one. The limits suit
200 networks: far fewer will often miss them by chance.

It first compares weights after 20 steps at the paper's size, on the CPU. Now and then rounding
switches a ReLU, which Adam magnifies; the plain loop's distance from its own float64 run shows how
much of that is to be expected.

    python benchmarks/sampler_agreement.py
    python benchmarks/sampler_agreement.py --device cuda    # bfloat16 on a GPU that has it
    python benchmarks/sampler_agreement.py --task mnist-5k --epochs 1    # quick
"""

import argparse
import copy
import sys

import numpy as np
import torch
from scipy.stats import bootstrap, iqr

import biasbound as bb
from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.methods import PlainTrainer, choose_method
from biasbound.spaces.network.recipe import Draw


def compare_weights(options):
    recipe, cpu = bb.NetworkSpace(device="cpu").recipe, torch.device("cpu")
    data = TaskTensors(bb.load_task(options.task, train=options.train, test=1), cpu)
    wide = copy.copy(data)
    wide.x_train, wide.y_train = data.x_train.double(), data.y_train.double()
    method, rows = choose_method("fast", "float32", data.classification, cpu), []
    for draw in (Draw(0, index) for index in range(options.followed)):
        start = draw.initial_layers(recipe.sizes(data.features, data.outputs))
        trainers = (
            method.trainer(recipe, data, start),
            PlainTrainer(recipe, data, start),
            PlainTrainer(recipe, wide, [(w.double(), b.double()) for w, b in start]),
        )
        for trainer in trainers:
            trainer.train(next(draw.orders(data.n_train, 1))[: 20 * recipe.batch_size])
        fast, plain, exact = (flatten(trainer.layers()) for trainer in trainers)
        moved = (exact - flatten(start)).norm()
        rows.append([(fast - plain).norm() / moved, (plain - exact).norm() / moved])
    print("Distance between weights after 20 steps, over the distance moved, for each network")
    for name, row in zip(
        (f"{method.name} to plain", "plain to float64"), np.transpose(rows), strict=False
    ):
        print(f"{name:18}", *(f"{distance:.0e}" for distance in row))


def flatten(layers):
    return torch.cat([part.flatten() for layer in layers for part in layer])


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
    parser.add_argument("--followed", type=int, default=6, help="networks whose weights to compare")
    return parser.parse_args()


def main():
    options = read_options()
    if options.followed:
        compare_weights(options)
    sides = [train(options, 0, sampler="plain", device=options.plain_device)]
    sides += [train(options, 1, precision=p, device=options.device) for p in options.precision]
    size = f"width {options.width}, depth {options.depth}, {options.epochs} epochs"
    print(f"{options.task} ({options.train:,} points), {size}, {options.count} networks each")
    print(f"{'':26}{'median':>10}{'s.e.':>10}{'IQR':>10}{'gap/s.e.':>9}{'IQR ratio':>11}")
    verdicts = [agrees(name, losses, plain=sides[0][1]) for name, losses in sides]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
