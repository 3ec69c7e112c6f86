"""Networks per hour: the fast sampler against plain PyTorch loops.

    plain       float32 with a DataLoader, as most would write it
    fused       float32 with the data in one tensor, fused Adam and flushed denormals
    autocast    the same under bfloat16 autocast; by default only where the hardware has bfloat16

All run on the same cores, in fresh processes. The fast side always trains to the end. The loops are
timed for --plain-epochs and scaled to the rest, which the output then says.

    python benchmarks/sampler.py                       # the paper's size on MNIST, 2 cores
    python benchmarks/sampler.py --plain-epochs 10     # nothing scaled
    python benchmarks/sampler.py --task mnist-5k --width 128 --epochs 2
    python benchmarks/sampler.py --cores 1 --loops fused autocast
    python benchmarks/sampler.py --device cuda
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, product

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import biasbound as bb
from biasbound.spaces.network import methods
from biasbound.support.torch_state import has_bfloat16

LOOPS = {"plain": "float32", "fused": "float32", "autocast": "bfloat16"}


def plain_loop(options, loop, threads, start):
    """What one would write without this package. Returns seconds for all epochs, and bytes."""
    tuned = loop != "plain"
    torch.set_flush_denormal(tuned)  # first, so that new threads inherit it
    torch.set_num_threads(threads)
    task, device = bb.load_task(options.task), options.device
    x = torch.as_tensor(task.x_train, dtype=torch.float32).flatten(1)
    y = torch.tensor(task.targets_train).float()
    if tuned:
        x, y = x.to(device), y.to(device)

    def batches():
        if not tuned:
            return DataLoader(TensorDataset(x, y), 128, True)
        return ((x[rows], y[rows]) for rows in torch.randperm(len(x), device=device).split(128))

    def predict(inputs):
        with torch.autocast(torch.device(device).type, torch.bfloat16, loop == "autocast"):
            return model(inputs.to(device)).float()

    layers = [nn.Linear(m, n) for m, n in pairwise(layer_sizes(options, task))]
    model = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=1e-3, fused=tuned or None)
    predict(x[:128]).sum().backward()  # loads the libraries before the clock starts
    start.wait()
    began = clock(device)
    for _ in range(options.plain_epochs):
        for inputs, targets in batches():
            optimizer.zero_grad()
            nn.functional.mse_loss(predict(inputs), targets.to(device)).backward()
            optimizer.step()
    trained = clock(device)
    with torch.no_grad():
        model(torch.as_tensor(task.x_test, dtype=torch.float32).flatten(1).to(device))
    seconds = (trained - began) * options.epochs / options.plain_epochs + clock(device) - trained
    return seconds, peak_memory(device)


def fast_sampler(options, threads, start):
    """All of `train`: compiling, copying the data, initialising, training and evaluating."""
    carried_out = []

    class Counted(methods.SparseTrainer):
        def layers(self):
            carried_out.append(2 * self.multiply_adds())
            return super().layers()

    methods.SparseTrainer = Counted
    task, device = bb.load_task(options.task), options.device
    space = bb.NetworkSpace(
        options.width, options.depth, options.epochs, precision=options.precision, device=device
    )
    start.wait()
    began = clock(device)
    networks = list(space.train(task, range(options.count), workers=threads))
    seconds = clock(device) - began
    weights = [m * n for m, n in pairwise(layer_sizes(options, task))]
    dense = (6 * sum(weights) - 2 * weights[0]) * task.n_train * options.epochs
    return seconds, peak_memory(device), networks, dense, np.mean(carried_out or dense)


def matrix_peak(options, precision, start):
    """The best FLOP/s of a large product on one core, or on the GPU, among the libraries here."""
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    size = 1024 if options.device == "cpu" else 8192
    a = torch.randn(size, size, device=options.device, dtype=getattr(torch, precision))
    b = a.clone()
    products = [lambda: a @ b]
    if (options.device, precision) == ("cpu", "float32"):
        products.append(lambda: a.numpy() @ b.numpy())
        if torch.backends.mkldnn.is_available():
            products.append(lambda: nn.functional.linear(a.to_mkldnn(), b))
    start.wait()
    times = []
    with threadpool_limits(1):
        for multiply in products * 15:
            began = clock(options.device)
            multiply()
            times.append(clock(options.device) - began)
    return 2 * size**3 / min(times)


def layer_sizes(options, task):
    return [task.features, *[options.width] * (options.depth + 1), task.outputs]


def clock(device):
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def peak_memory(device):
    if device != "cpu":
        return torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def in_processes(count, function, *arguments):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        start = manager.Barrier(count, timeout=600)
        futures = [pool.submit(function, *arguments, start) for _ in range(count)]
        return [future.result() for future in futures]


def read_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="mnist")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    defaults = {"cores": 2, "width": 512, "depth": 9, "epochs": 10, "plain-epochs": 2}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--count", type=int, help="fast networks; one a core, or 100 on a GPU")
    parser.add_argument("--loops", nargs="+", choices=LOOPS)
    options = parser.parse_args()
    native = has_bfloat16(torch.device(options.device))
    options.loops = options.loops or [loop for loop in LOOPS if native or loop != "autocast"]
    if hasattr(os, "sched_setaffinity"):  # the child processes inherit it
        cores = sorted(os.sched_getaffinity(0))[: options.cores]
        os.sched_setaffinity(0, cores)
        options.cores = len(cores)
    options.count = options.count or (options.cores if options.device == "cpu" else 100)
    options.plain_epochs = min(options.plain_epochs, options.epochs)
    return options


def main():
    options = read_options()
    on_cpu, cores = options.device == "cpu", options.cores
    ((seconds, memory, networks, dense, carried_out),) = in_processes(
        1, fast_sampler, options, cores
    )
    precision, method = networks[0].precision, networks[0].method
    rows = []
    for loop, processes in product(options.loops, sorted({1, cores if on_cpu else 1})):
        results = in_processes(processes, plain_loop, options, loop, cores // processes)
        rate = sum(3600 / seconds for seconds, _ in results)
        name = f"{loop}, {processes} process(es) x {cores // processes} thread(s)"
        rows.append((name, LOOPS[loop], rate, dense, max(memory for _, memory in results)))
    best_plain = max(row[2] for row in rows)
    rate = 3600 * options.count / seconds
    rows.append((f"fast ({method}, {precision})", precision, rate, carried_out, memory))
    peaks = {
        kind: in_processes(1, matrix_peak, options, kind)[0] * (cores if on_cpu else 1)
        for kind in {row[1] for row in rows}
    }

    where = f"{cores} cores" if on_cpu else torch.cuda.get_device_name(options.device)
    size = f"width {options.width}, depth {options.depth}, {options.epochs} epochs"
    print(f"{options.task}, {size}, on {where}")
    print(f"{'':40}{'networks/h':>11}{'ratio':>8}{'of peak':>9}{'GB/process':>12}")
    for name, kind, per_hour, operations, held in rows:
        share = per_hour / 3600 * operations / peaks[kind]
        print(
            f"{name:40}{per_hour:11.1f}{per_hour / best_plain:8.2f}{share:9.0%}{held / 1e9:12.2f}"
        )
    print("Matrix peak:", ", ".join(f"{p / 1e9:,.0f} GFLOP/s in {k}" for k, p in peaks.items()))
    print(f"'Of peak' counts work carried out: {carried_out / dense:.0%} of the dense products.")
    median = np.median([network.loss for network in networks])
    print(f"Fast: {options.count} networks in {seconds:.1f} s, median loss {median:.4f}.")
    if options.plain_epochs < options.epochs:
        print(f"Loops: timed for {options.plain_epochs} of {options.epochs} epochs, and scaled.")


if __name__ == "__main__":
    main()
