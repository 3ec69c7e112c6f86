"""How often `error_bits` covers the true error of screening and of float32, on random tasks."""

import argparse

import numpy as np

from biasbound.laws.kernel_law import error_bits
from biasbound.spaces.kernel.space import KernelSpace
from biasbound.tasks.task import Task

SHARES_OF_MEAN = (1e-6, 1e-2, 0.3, 0.9, 1.05)
# For each dimension, a bandwidth at which a Gaussian kernel falls into blocks.
NARROW = {3: 0.08, 8: 0.33, 20: 0.9, 60: 2.1}


def random_task(rng: np.random.Generator) -> Task:
    choices = (list(NARROW), [40, 300, 900], [5, 40, 150], [1, 3, 25])
    features, train, test, outputs = (int(rng.choice(values)) for values in choices)
    x = rng.normal(size=(train + test, features))
    if rng.random() < 0.3:
        x *= rng.uniform(0.3, 1.5, size=(len(x), 1))
    y = np.sin(x @ rng.normal(size=(features, outputs)) / features**0.5) + rng.choice([0, 2])
    y = (y + rng.choice([0, 0.3]) * rng.normal(size=y.shape)) * rng.choice([0.01, 1, 100])
    return Task(x[:train], y[:train], x[train:], y[train:], "regression")


def ratios(shortcut: str, seed: int, device: str) -> list[float]:
    """Estimated over true error, at the targets where the true error is more than rounding."""
    rng = np.random.default_rng([2, seed])
    task, kernel = random_task(rng), str(rng.choice(["gaussian", "laplace", "matern32"]))
    noise = float(rng.choice([0, 0, 0.01]))
    if shortcut == "float32":
        bandwidth = task.features**0.5 * rng.uniform(0.2, 1.5)
        cheap = KernelSpace(bandwidth, noise, kernel=kernel, precision="float32", device=device)
    else:
        bandwidth = (
            NARROW[task.features] * rng.uniform(0.3, 1) * (0.55 if kernel == "laplace" else 1)
        )
        cheap = KernelSpace(bandwidth, noise, kernel=kernel, solver="screened", device=device)
    law = cheap.loss_law(task)
    exact = KernelSpace(bandwidth, noise, kernel=kernel, device=device).loss_law(task)
    found = []
    for target in exact.mean * np.array(SHARES_OF_MEAN):
        bits = exact.bits(target)
        error = abs(law.bits(target) - bits)
        if error > 1e-9 * max(bits, 1):
            estimate = error_bits(law, target)
            found.append(estimate if np.isinf(estimate) else estimate / error)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    print("shortcut  targets  unresolved  covered  estimate / error: least  median")
    for name in ("screened", "float32"):
        every = np.concatenate([ratios(name, s, options.device) for s in range(options.tasks)])
        finite = every[np.isfinite(every)]
        print(
            f"{name:9} {len(every):7} {len(every) - len(finite):11} {np.mean(finite >= 1):8.1%}"
            f" {finite.min():24.2f} {np.median(finite):7.1f}"
        )
