"""Time and memory of a whole certificate, search included, against the number of points.

The network is 784-500-500-10 on unit-norm MNIST. Its prior is trained on the first 1/12 of the
training set, and it is then trained on the rest with a penalty on its distance to the prior.

    python benchmarks/certificate.py [--device cuda] [--small] [--oracles sparse per-input]
"""

import argparse
import copy
import resource
import time

import torch
from torch import Tensor, nn

from biasbound.certificates.certify import certify
from biasbound.support.devices import describe_device, resolve_device
from biasbound.tasks.registry import load_task


def train(model: nn.Module, x: Tensor, y: Tensor, steps: int, rate: float, penalty: float) -> None:
    start = [parameter.detach().clone() for parameter in model.parameters()]
    optimiser = torch.optim.SGD(model.parameters(), rate, momentum=0.9)
    for step in range(steps):
        rows = torch.randint(len(x), (100,), device=x.device)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        for parameter, centre in zip(model.parameters(), start, strict=True):
            parameter.grad.add_(parameter.detach() - centre, alpha=2 * penalty)
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--small", action="store_true", help="5,000 bundled images, width 50")
    parser.add_argument("--oracles", nargs="+", default=["sparse"])
    options = parser.parse_args()
    device, width = resolve_device(options.device), 50 if options.small else 500

    task = load_task("mnist-5k" if options.small else "mnist")
    x = nn.functional.normalize(torch.tensor(task.x_train).flatten(1).float()).to(device)
    y = torch.tensor(task.y_train).long().to(device)
    torch.manual_seed(0)
    order = torch.randperm(len(x), device=device)
    own, sample = order[: len(x) // 12], order[len(x) // 12 :]
    prior = nn.Sequential(
        nn.Linear(784, width, bias=False),
        nn.ReLU(),
        nn.Linear(width, width, bias=False),
        nn.ReLU(),
        nn.Linear(width, 10, bias=False),
    ).to(device)
    train(prior, x[own], y[own], steps=1500, rate=0.3, penalty=1e-5)
    model = copy.deepcopy(prior)
    train(model, x[sample], y[sample], steps=200, rate=1e-3, penalty=10.0)
    x, y = x[sample].cpu().numpy(), y[sample].cpu().numpy()

    print(f"{describe_device(device)}, {torch.get_num_threads()} threads, width {width}")
    print("oracle      points  seconds  CPU seconds  over the smallest   error   bound")
    certify(model, x[:100], y[:100], prior, device=device)  # loads the libraries
    for oracle in options.oracles:
        times = []
        for points in (len(x) // 4, len(x) // 2, len(x)):
            wall, cpu = time.perf_counter(), time.process_time()
            result = certify(model, x[:points], y[:points], prior, oracle=oracle, device=device)
            times.append(time.perf_counter() - wall)
            print(
                f"{oracle:<10}{points:>8,}{times[-1]:>9.1f}{time.process_time() - cpu:>13.1f}"
                f"{times[-1] / times[0]:>19.2f}{result.sample_error:>8.4f}{result.bound:>8.4f}",
                flush=True,
            )
    print(f"peak main memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
