"""Accuracy, time and memory of the kernel solvers. Run one case in each process.

python benchmarks/kernel.py subsets    # three small MNIST problems with known bits
python benchmarks/kernel.py narrow     # all of MNIST at bandwidth 1 (screened on a CPU)
python benchmarks/kernel.py wide       # all of MNIST at bandwidth 5 (dense)
python benchmarks/kernel.py float32    # float32 against float64, on 15,000 and 2,500 points
python benchmarks/kernel.py screening  # screened against dense, on the same points
python benchmarks/kernel.py rivals     # scikit-learn and GPyTorch, on 6,000 and 1,000 points
python benchmarks/kernel.py descent    # Algorithm 1 at the paper's settings for --task
python benchmarks/kernel.py sparse     # the same, with dense and with sparse products
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from biasbound.laws.kernel_law import KernelLaw, error_bits
from biasbound.spaces.kernel.descent import DescentSolver
from biasbound.spaces.kernel.space import KernelSpace
from biasbound.support.devices import describe_device, resolve_device
from biasbound.tasks.registry import load_task
from biasbound.tasks.task import Task

# Training points, test points, bandwidth, and the bits that an independent program found.
SUBSETS = [(4000, 100, 1.0, 4333.8), (4000, 1000, 1.0, 43267.5), (4000, 1000, 5.0, 32725.6)]
DESCENT_KEYS = ("epochs", "batch_size", "group_size", "alpha_rate", "a_rate")
DESCENT = {
    "mnist": (20, 128, 2048, 1e-4, 1e-5),
    "cifar10": (20, 64, 1024, 1e-3, 1e-4),
    "omniglot": (1, 10, 100, 1e-4, 1e-5),
    "pendulum": (500, 64, 1024, 1e-3, 1e-4),
}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.device = options, resolve_device(options.device)
        self.whole = load_task(options.task)
        torch.zeros(1, device=self.device)  # start CUDA before any clock does
        print(
            f"{options.task} on {describe_device(self.device)}, {torch.get_num_threads()} threads"
        )
        print(
            f"{'':44} {'bits':>13} {'+-':>8} {'mean loss':>12} {'wall s':>7} {'CPU s':>7} peak GB"
        )

    def task(self, train: int | None = None, test: int | None = None) -> Task:
        """The case's sizes, unless the command line gives others."""
        train, test = self.options.train or train, self.options.test or test
        sizes = zip((train, test), (self.whole.n_train, self.whole.n_test), strict=True)
        return self.whole.subset(*(min(wanted or size, size) for wanted, size in sizes))

    def timed(self, work: Callable[[], Any]) -> tuple[Any, np.ndarray]:
        started = np.array([time.perf_counter(), time.process_time()])
        result = work()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return result, np.array([time.perf_counter(), time.process_time()]) - started

    def row(self, name: str, mean: float, seconds: np.ndarray, bits: str = "") -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        if self.device.type == "cuda":
            peak = torch.cuda.max_memory_allocated(self.device)
        times = f"{seconds[0]:7.1f} {seconds[1]:7.1f}"
        print(f"{name:44} {bits:>22} {mean:12.7g} {times} {peak / 1e9:7.1f}", flush=True)

    def solve(
        self, solver: KernelSpace | DescentSolver, task: Task
    ) -> tuple[KernelLaw, np.ndarray]:
        target = self.options.target
        law, seconds = self.timed(lambda: solver.loss_law(task))
        bits, more = self.timed(lambda: law.bits(target))
        error = f"{error_bits(law, target):.2g}" if "error" in law.details else ""
        name = "{method} {precision}, bandwidth {bandwidth:g}".format(**law.details)
        name += f", {task.n_train}/{task.n_test}"
        self.row(name, law.mean, seconds + more, f"{bits:,.3f} {error:>8}")
        keys = ["jitter", "threshold", "largest_block", "product", "test_block"]
        keys += ["alpha_residual", "a_residual"]
        print("   ", {key: law.details[key] for key in (*keys, "repair") if law.details.get(key)})
        return law, seconds + more

    def exact(self, bandwidth: float, task: Task, **settings: Any) -> tuple[KernelLaw, np.ndarray]:
        memory = self.options.gigabytes and 1e9 * self.options.gigabytes
        return self.solve(
            KernelSpace(bandwidth, memory=memory, device=self.device, **settings), task
        )

    def against_float64(self, bandwidth: float, **settings: Any) -> None:
        task, target = self.task(15_000, 2500), self.options.target
        law, seconds = self.exact(bandwidth, task, **settings)
        exact, exact_seconds = self.exact(bandwidth, task, solver="dense", precision="float64")
        gap = abs(law.bits(target) - exact.bits(target))
        print(
            f"difference {gap:.3g} bits (estimated {error_bits(law, target):.3g}), "
            f"relative {gap / exact.bits(target):.2g}; {exact_seconds[0] / seconds[0]:.1f}x faster"
        )


def subsets(bench: Bench) -> None:
    for train, test, bandwidth, known in SUBSETS:
        law, _ = bench.exact(bandwidth, bench.whole.subset(train, test))
        if abs(law.bits(1e-3) - known) > 0.1:
            sys.exit(f"expected {known} bits to within 0.1")


def descent(bench: Bench) -> None:
    bench.solve(descent_solver(bench), bench.task(test=1000))


def sparse(bench: Bench) -> None:
    """On the workflow's 300 test points. `--gigabytes 13` keeps the dense kernel out of a cache."""
    (law, seconds), (dense_law, dense_seconds) = (
        bench.solve(descent_solver(bench, sparse=each), bench.task(test=300))
        for each in (True, False)
    )
    change = law.bits(bench.options.target) / dense_law.bits(bench.options.target) - 1
    print(
        f"{(dense_seconds / seconds)[1]:.1f} times faster by CPU time; bits differ by {change:.1e}"
    )


def descent_solver(bench: Bench, **more: Any) -> DescentSolver:
    settings: dict[str, Any] = dict(zip(DESCENT_KEYS, DESCENT[bench.options.task], strict=True))
    settings["epochs"] = bench.options.epochs or settings["epochs"]
    settings["memory"] = bench.options.gigabytes and 1e9 * bench.options.gigabytes
    return DescentSolver(**settings, **more, device=bench.device)


def rivals(bench: Bench) -> None:
    """All in float64. The rivals stop at a posterior or at draws, which give no such bits."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    task, bandwidth = bench.task(6000, 1000), 5.0
    x, x_test = (part.reshape(len(part), -1).astype(float) for part in (task.x_train, task.x_test))
    _, ours = bench.exact(bandwidth, task, precision="float64")

    def compare(name: str, mean: float, seconds: np.ndarray) -> None:
        bench.row(name, mean, seconds)
        print("    {:.1f} times ours by the wall clock, {:.1f} by CPU time".format(*seconds / ours))

    work = gpytorch_mean(task, x, x_test, bandwidth, bench.device)
    compare("GPyTorch posterior, one output", *bench.timed(work))
    process = GaussianProcessRegressor(RBF(bandwidth), optimizer=None)
    (mean, covariance), solving = bench.timed(
        lambda: process.fit(x, task.targets_train).predict(x_test, return_cov=True)
    )
    misses = mean.reshape(task.n_test, -1) - task.targets_test
    covariance = covariance.reshape(task.n_test, task.n_test, -1)[..., 0]
    for name, draw in (("its draws", sample_y_draws), ("tuned draws", tuned_draws)):
        losses, drawing = bench.timed(partial(draw, misses, covariance, bench.options.draws))
        compare(f"scikit-learn posterior + {name}", losses.mean(), solving + drawing)


def sample_y_draws(misses: np.ndarray, covariance: np.ndarray, count: int) -> np.ndarray:
    """The calls that `sample_y` makes, without holding every output's draws at once."""
    rng, losses = np.random.RandomState(0), np.zeros(count)
    for column in misses.T:
        errors = rng.multivariate_normal(column, covariance, count)
        losses += np.einsum("ij,ij->i", errors, errors) / misses.size
    return losses


def tuned_draws(misses: np.ndarray, covariance: np.ndarray, count: int) -> np.ndarray:
    """One Cholesky factor for all outputs, and a faster generator."""
    rng, root, losses = np.random.default_rng(0), np.linalg.cholesky(covariance), np.zeros(count)
    for column in misses.T:
        for part in np.array_split(losses, 20):
            errors = rng.standard_normal((len(part), len(root))) @ root.T + column
            part += np.einsum("ij,ij->i", errors, errors) / misses.size
    return losses


def gpytorch_mean(
    task: Task, x: np.ndarray, x_test: np.ndarray, bandwidth: float, device: torch.device
) -> Callable[[], float]:
    """Its Cholesky posterior for one output only, which favours it."""
    import gpytorch

    class Process(gpytorch.models.ExactGP):
        def forward(self, points: torch.Tensor) -> Any:
            zero = points.new_zeros(len(points))
            return gpytorch.distributions.MultivariateNormal(zero, self.kernel(points))

    def work() -> float:
        train, test, y = (torch.tensor(a) for a in (x, x_test, task.targets_train[:, 0]))
        likelihood = gpytorch.likelihoods.GaussianLikelihood(
            noise_constraint=gpytorch.constraints.Positive()
        )
        process = Process(train, y, likelihood)
        process.kernel = gpytorch.kernels.RBFKernel()
        process = process.double().to(device).eval()
        process.kernel.lengthscale, likelihood.noise = bandwidth, 1e-10
        with torch.no_grad(), gpytorch.settings.fast_computations(False, False, False):
            posterior = process(test.to(device))
            mean, covariance = posterior.mean.cpu().numpy(), posterior.covariance_matrix
        return float(np.square(mean - task.targets_test[:, 0]).mean() + covariance.diag().mean())

    return work


CASES: dict[str, Callable[[Bench], Any]] = {
    "subsets": subsets,
    "narrow": lambda bench: bench.exact(1.0, bench.task(), solver=bench.options.solver),
    "wide": lambda bench: bench.exact(5.0, bench.task(), solver=bench.options.solver),
    "float32": lambda bench: bench.against_float64(5.0, solver="dense", precision="float32"),
    "screening": lambda bench: bench.against_float64(1.0, solver="screened"),
    "rivals": rivals,
    "descent": descent,
    "sparse": sparse,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--task", default="mnist", choices=DESCENT)
    parser.add_argument("--target", type=float, default=1e-3)
    parser.add_argument("--train", type=int, help="use the first so many training points")
    parser.add_argument("--test", type=int, help="use the first so many test points")
    parser.add_argument("--epochs", type=int, help="for descent, in place of the paper's")
    parser.add_argument("--draws", type=int, default=100_000, help="for rivals")
    parser.add_argument("--solver", default="auto", help="for narrow and wide")
    parser.add_argument("--gigabytes", type=float, help="the solver's memory budget")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    CASES[arguments.case](Bench(arguments))
