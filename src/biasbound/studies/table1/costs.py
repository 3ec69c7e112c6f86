"""What the jobs of Table 1 ask of the machine."""

import math
from dataclasses import replace
from functools import partial

from biasbound.pipeline.costs import (
    OPERATIONS_A_MINUTE,
    TORCH_MB,
    core_minutes_of,
    megabytes_of,
    training_cost,
)
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.spaces.kernel.cost import descent_block, descent_memory, exact_memory, operations
from biasbound.studies.table1.settings import WithTable1
from biasbound.tasks.registry import Size

_SCREENING_OPERATIONS_A_VALUE = 2e4
_ADAM_OPERATIONS = 60  # that take as long as a sparse step does for one weight
_OUTPUTS = 10  # for estimates of memory, on which the number has little effect
# Up to this, a kernel job asks for enough to work in float64 and to cache the kernel matrix.
_AMPLE_MB = 6000
_ORDINARY_MB = 13_500  # with a scheduler's overhead, what a machine of 16 GB can give a job
# At a bandwidth up to 1, this share of the points at most stay linked after screening.
_LINKED_SHARES = {"mnist": 0.25, "cifar10": 0.1}
_SKIPPING_GAIN = 9  # of the sampler's fast path, over dense products


def exact_kernel(config: WithTable1, task: str, test_points: int | None) -> Cost:
    """As for a dense kernel, unless screening is known to help."""
    size, kernel = _kernel_size(config, task, test_points), config.kernel
    lean = "float64" if kernel.precision == "float64" else "float32"
    memory = partial(exact_memory, *size, _OUTPUTS)
    work, share = 2 * operations([size[:2]], size.features), _linked_share(config, task)
    if share and work > 2 * OPERATIONS_A_MINUTE:  # a smaller problem is solved densely
        memory, lean = partial(memory, largest_block=share), "float64"
        work = 2 * operations([(int(share * size.train), int(share * size.test))], size.features)
        work += _SCREENING_OPERATIONS_A_VALUE * (size.train + size.test) * size.features
    least = memory(precision=lean)
    # A solver that may screen finds out by itself whether it can do with less.
    hope = least if share or kernel.solver == "dense" else memory(precision=lean, largest_block=0)
    wanted = max(min(memory(), 1e6 * _AMPLE_MB), least)
    needs = wanted, min(hope, least), memory(precision=lean, gpu=True)
    return _kernel_cost(config, task, needs, work, "kernel.train_points or kernel.test_points")


def descent(config: WithTable1, task: str) -> Cost:
    """Within an ordinary machine: with the kernel matrix sparse, or cached, or else in blocks."""
    size = _kernel_size(config, task, config.descent.test_points)
    schedule = config.tasks[task].descent
    assert schedule
    laws = len({*schedule.snapshots, schedule.epochs})
    memory = partial(descent_memory, *size, _OUTPUTS, batch_size=schedule.batch_size, laws=laws)
    narrow = min(size.test, 1000)
    budget = max(1e6 * (_ORDINARY_MB - _beside_a_solver(config, task)), memory(block=narrow))
    is_cached = memory(cached=True) <= budget
    block = None if memory() <= budget else descent_block(size.test, budget, memory)
    # For each entry of the kernel matrix: to compute it in float64, and to step with it.
    entry = 4 * size.features + 300
    rows = 60 if is_cached else math.ceil(size.test / (block or size.test)) * entry
    step = (4 + 60 / schedule.batch_size) * (size.test + _OUTPUTS)
    work = size.train**2 * ((schedule.epochs + laws) * (rows + step) + is_cached * entry / 2)
    least = min(memory(), memory(block=1))
    on_card = min(memory(gpu=True), memory(block=narrow, gpu=True))
    keys = "descent.test_points or kernel.train_points"
    if _linked_share(config, task) and memory(sparse=True) <= budget:
        steps = schedule.epochs * size.train / schedule.batch_size
        work = size.train**2 * entry / 2 + _ADAM_OPERATIONS * steps * size.train * size.test
        cost = _kernel_cost(config, task, (memory(sparse=True), least, on_card), work, keys)
        return replace(cost, threads=1)  # memory sets its pace
    needs = memory(cached=is_cached, block=block), least, on_card
    return _kernel_cost(config, task, needs, work, keys)


def sampling_a_law(hypotheses: int) -> Cost:
    return Cost(core_minutes=0.1 + hypotheses / 1e5)


def resampling(samples: int, losses: int) -> Cost:
    """SciPy's fit takes 0.2 s for 100 losses, and about 1 s for the most that it is given."""
    return Cost(core_minutes=0.1 + samples * (0.2 + min(losses, 2000) / 2000 + losses / 3e5) / 60)


def networks(config: WithTable1, task: str, count: int) -> Cost:
    network, size = config.network, expected_size(config, task)
    work = 6 * count * weights_of(config, size) * size.train * network.epochs
    # Few of a narrow network's units fall silent.
    gain = min(_SKIPPING_GAIN, 1 + network.width / 64) if network.sampler == "fast" else 1
    return training_cost(config, task, 40 * weights_of(config, size) // 10**6, work / gain)


def infinite_width(config: WithTable1, task: str) -> Cost:
    """Two eigendecompositions, and the search for a bandwidth."""
    whole, most = expected_size(config, task), config.infinite_width
    points = min(whole.train, most.train) + min(whole.test, most.test)
    work = 20 * points**3 + 4 * points**2 * whole.features
    return training_cost(
        config, task, 8 * points * (6 * points + 3 * whole.features) // 10**6, work
    )


def listed_space(config: WithTable1, task: str, name: str) -> Cost:
    """As for the built-in space that it is most like, since nothing more is known of it."""
    entry = config.space_columns[name].entry
    is_exact = entry.space.endswith((":KernelSpace", ":FittedSpace"))
    like = exact_kernel(config, task, None) if is_exact else networks(config, task, entry.count)
    memory_mb = math.ceil(1000 * entry.memory_gb) if entry.memory_gb else like.memory_mb
    return Cost(entry.threads, memory_mb, entry.gpu, like.core_minutes, card_mb=like.card_mb)


def _kernel_size(config: WithTable1, task: str, test_points: int | None) -> Size:
    size, kernel = expected_size(config, task), config.kernel
    train = min(filter(None, (size.train, kernel.train_points)))
    return Size(
        train, min(filter(None, (size.test, kernel.test_points, test_points))), size.features
    )


def weights_of(config: WithTable1, size: Size) -> int:
    return config.network.width * (size.features + config.network.depth * config.network.width)


def _linked_share(config: WithTable1, task: str) -> float | None:
    kernel, row = config.kernel, config.tasks[task]
    bandwidth = row.bandwidth or kernel.bandwidth
    is_narrow = kernel.kernel == "gaussian" and bandwidth != "median" and bandwidth <= 1
    return _LINKED_SHARES.get(row.loader or "") if is_narrow and kernel.solver != "dense" else None


def _beside_a_solver(config: WithTable1, task: str) -> int:
    return TORCH_MB + megabytes_of(expected_size(config, task))


def _kernel_cost(
    config: WithTable1, task: str, needs: tuple[float, float, float], work: float, keys: str
) -> Cost:
    """`needs` are the solver's bytes: those to ask for, the least, and the least on a GPU."""
    wanted_mb, least_mb, card_mb = (math.ceil(need / 1e6) for need in needs)
    beside, minutes = _beside_a_solver(config, task), core_minutes_of(work)
    keys = keys if config.tasks[task].loader else ""
    memory_mb = wanted_mb + beside + min(1000, max(0, _ORDINARY_MB - wanted_mb - beside))
    return Cost(8 if minutes > 1 else 1, memory_mb, True, minutes, least_mb + beside, card_mb, keys)
