"""What each costly job asks of the machine. These are estimates, and enter no key.

Their constants are fitted to the measurements of benchmarks/estimates.py, in docs/hardware.md.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

from biasbound.pipeline.config.bits import ZOO_EPOCHS
from biasbound.pipeline.config.bound_sweep import DATA_FREE, BoundSweep, Network
from biasbound.pipeline.config.drawn import DrawnRow
from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.sparsity import SparsitySweep
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.spaces.kernel.cost import descent_block, descent_memory, exact_memory, operations
from biasbound.tasks.registry import Size

_LIBRARIES_MB = 1200
_TORCH_MB = 800  # what a kernel stage leaves to the libraries, of the memory that it is granted
_SCREENING_OPERATIONS_A_VALUE = 2e4
_OPERATIONS_A_MINUTE = 3e12  # of one core, in float32
_OUTPUTS = 10  # for estimates of memory, on which the number has little effect
# Up to this, a kernel job asks for enough to work in float64 and to cache the kernel matrix.
_AMPLE_MB = 6000
_ORDINARY_MB = 13_500  # with a scheduler's overhead, what a machine of 16 GB can give a job
# At a bandwidth up to 1, this share of the points at most stay linked after screening.
_LINKED_SHARES = {"mnist": 0.25, "cifar10": 0.1}
_SKIPPING_GAIN = 5.5  # of the sampler's fast path, over dense products
# For one point in one epoch: for each input value, for each pixel, and whatever the input.
_ZOO_OPERATIONS = {
    "linear": (300, 0, 0),
    "fully_connected": (3000, 0, 1.6e6),
    "lenet": (0, 1.2e4, 0),
    "cnn": (0, 4.4e5, 0),
    "prototypical": (1.25e5, 0, 0),
}
_RARE_MINUTES_A_POINT = 1e-8  # of one epoch, at the default width
_CONVOLVED_FEATURES = 4608  # of a fitted CNN
_CONVOLUTION_OPERATIONS = 5e7  # to train its finite counterpart on one image
_BACKBONE_OPERATIONS_A_PIXEL = 7e4  # of ResNet-18
_BACKBONE_PIXELS = 224
_DRAWN_MINUTES_A_STEP = {"edges": 6e-4, "backbone": 6e-4, "mlp": 1e-3, "cnn": 4e-3}
_DRAWN_OPERATIONS_A_WEIGHT = 1e4  # in one step
_BOUND_INPUTS = 784
_BOUND_PRODUCTS_A_MINUTE = 1e12
_SUB_MATRIX_MINUTES = 1.3e-12  # for a point of the sample, times the width cubed


def loading(config: Config, task: str) -> Cost:
    megabytes = _megabytes(expected_size(config, task))
    return Cost(memory_mb=500 + 3 * megabytes, core_minutes=0.04 + megabytes / 10_000)


def exact_kernel(config: Config, task: str, test_points: int | None) -> Cost:
    """As for a dense kernel, unless screening is known to help."""
    size, kernel = _kernel_size(config, task, test_points), config.kernel
    lean = "float64" if kernel.precision == "float64" else "float32"
    memory = partial(exact_memory, *size, _OUTPUTS)
    work, share = 2 * operations([size[:2]], size.features), _linked_share(config, task)
    if share and work > 2 * _OPERATIONS_A_MINUTE:  # a smaller problem is solved densely
        memory, lean = partial(memory, largest_block=share), "float64"
        work = 2 * operations([(int(share * size.train), int(share * size.test))], size.features)
        work += _SCREENING_OPERATIONS_A_VALUE * (size.train + size.test) * size.features
    least = memory(precision=lean)
    # A solver that may screen finds out by itself whether it can do with less.
    hope = least if share or kernel.solver == "dense" else memory(precision=lean, largest_block=0)
    wanted = max(min(memory(), 1e6 * _AMPLE_MB), least)
    needs = wanted, min(hope, least), memory(precision=lean, gpu=True)
    return _kernel_cost(config, task, needs, work, "kernel.train_points or kernel.test_points")


def descent(config: Config, task: str) -> Cost:
    """Within an ordinary machine, with the kernel matrix cached if it fits, or else in blocks."""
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
    needs = memory(cached=is_cached, block=block), least, on_card
    return _kernel_cost(config, task, needs, work, "descent.test_points or kernel.train_points")


def sampling_a_law(hypotheses: int) -> Cost:
    return Cost(core_minutes=0.1 + hypotheses / 1e5)


def resampling(samples: int, losses: int) -> Cost:
    """SciPy's fit takes 0.2 s for 100 losses, and about 1 s for the most that it is given."""
    return Cost(core_minutes=0.1 + samples * (0.2 + min(losses, 2000) / 2000 + losses / 3e5) / 60)


def networks(config: Config, task: str, count: int) -> Cost:
    network, size = config.network, expected_size(config, task)
    work = 6 * count * _weights(config, size) * size.train * network.epochs
    # Few of a narrow network's units fall silent.
    gain = min(_SKIPPING_GAIN, 1 + network.width / 100) if network.sampler == "fast" else 1
    return _training(config, task, 40 * _weights(config, size) // 10**6, work / gain)


def dropout(config: Config, task: str) -> Cost:
    size = expected_size(config, task)
    points = 3 * size.train * config.network.epochs + config.dropout.masks * size.test
    weights = _weights(config, size)
    return _training(config, task, 40 * weights // 10**6, 2 * weights * points)


def zoo(config: Config, task: str, model: str) -> Cost:
    """A model of the user's own counts as the prototypical network, a CNN of middling cost."""
    size, epochs = expected_size(config, task), config.zoo.recipe(model).get("epochs", ZOO_EPOCHS)
    module = config.zoo.models[model].factory.removeprefix("biasbound.spaces.zoo.")
    a_value, a_pixel, fixed = _ZOO_OPERATIONS.get(
        module.partition(":")[0], _ZOO_OPERATIONS["prototypical"]
    )
    is_colour = 3 * math.isqrt(size.features // 3) ** 2 == size.features
    point = size.features * (a_value + a_pixel / (3 if is_colour else 1)) + fixed
    work = config.zoo.runs * (epochs * size.train + size.test / 3) * point
    return _training(config, task, 1500 if point > 1e8 else 500, work)


def listed_space(config: Config, task: str, name: str) -> Cost:
    """As for the built-in space that it is most like, since nothing more is known of it."""
    entry = config.space_columns[name].entry
    is_exact = entry.space.endswith((":KernelSpace", ":FittedSpace"))
    like = exact_kernel(config, task, None) if is_exact else networks(config, task, entry.count)
    memory_mb = math.ceil(1000 * entry.memory_gb) if entry.memory_gb else like.memory_mb
    return Cost(entry.threads, memory_mb, entry.gpu, like.core_minutes, card_mb=like.card_mb)


def fitted_space(config: Config, task: str, space: str | None) -> Cost:
    """An eigendecomposition and several accuracies. A CNN is solved again with other filters."""
    size = _first_points(config, task, config.architectures.train, config.architectures.test)
    work = 8 * size.train**3 + 15 * size.test**3 + 1e9 * size.test
    if space and config.architectures.spaces[space].architecture == "cnn":
        work += 20 * _CONVOLVED_FEATURES * (size.train + size.test) ** 2
    features = _feature_work(config, [space] if space else [], size.train + size.test)
    return _dense_cost(size, work + features)


def usefulness(config: Config, task: str) -> Cost:
    study = config.architectures.usefulness
    size = _first_points(config, task, study.train, study.test)
    passes = (len(study.learning_rates) + study.runs) * study.epochs * size.train
    names = config.architectures.available(study.spaces)
    cnns = sum(config.architectures.spaces[name].architecture == "cnn" for name in names)
    point = 6 * study.width * _CONVOLVED_FEATURES * len(names) + cnns * _CONVOLUTION_OPERATIONS
    tested = _first_points(config, task, study.train, config.architectures.test).test
    features = _feature_work(config, names, size.train + tested)
    return _dense_cost(size, 60 * size.train**3 * len(names) + passes * point + features)


def _feature_work(config: Config, spaces: list[str], points: int) -> float:
    """As if each pretrained model were ResNet-18, and none of its features were cached."""
    described = (config.architectures.spaces[name] for name in spaces)
    models = {
        (each.features, each.pixels or _BACKBONE_PIXELS) for each in described if each.features
    }
    return points * _BACKBONE_OPERATIONS_A_PIXEL * sum(pixels**2 for _, pixels in models)


def brute_force(config: Config) -> Cost:
    return _small_networks(config, config.rare.brute_force)


def splitting(config: Config) -> Cost:
    rare = config.rare
    levels = math.ceil(max(rare.bits) / 2)
    return _small_networks(config, (rare.repeats + 1) * rare.chains * rare.moves * levels)


def fitting_many_sets(config: Config) -> Cost:
    return Cost(threads=8, core_minutes=0.003 * config.rare.fit_sets * len(config.rare.bits))


def training_for_bounds(config: Config, architecture: str) -> Cost:
    if architecture == DATA_FREE:
        return _data_free(config)
    stable = config.bounds.stable
    own = BoundSweep(config.bounds).trainings[architecture]
    return _passes(own, 4 * stable.steps * stable.batch_size)


def certifying(config: Config, batch: str) -> Cost:
    if batch == DATA_FREE:
        return _data_free(config)
    own = BoundSweep(config.bounds).batches[batch]
    cost = _passes(own, 10 * max(config.bounds.sizes))
    # From a random start every layer moves, and many points need the norm of their own sub-matrix.
    points = sum(n.size for n in own if n.recipe == "stable" and not n.prior_points)
    norms = points * min(own[0].hidden) ** 3 * _SUB_MATRIX_MINUTES
    return replace(cost, core_minutes=cost.core_minutes + norms)


def drawn_model(config: Config, row: DrawnRow) -> Cost:
    size = expected_size(config, row.task)
    is_backbone = row.kind == "backbone"
    work = (size.train + size.test) * _BACKBONE_OPERATIONS_A_PIXEL * row.pixels**2 * is_backbone
    minutes = _core_minutes(work) + row.steps * _DRAWN_MINUTES_A_STEP[row.kind]
    return Cost(
        8 if is_backbone else 1, _training_memory(size) + 2 * _megabytes(size), True, minutes
    )


def drawn_curves(config: Config, width: int) -> Cost:
    steps = 2 * config.drawn.curves.steps
    work = steps * _DRAWN_OPERATIONS_A_WEIGHT * width * (_BOUND_INPUTS + 2 * width)
    size = expected_size(config, config.bounds.task)
    minutes = _core_minutes(work)
    return Cost(
        4 if minutes > 2 else 1, _training_memory(size) + 4 * _megabytes(size), True, minutes
    )


def penalised_training(config: Config, name: str) -> Cost:
    sweep, sgd = SparsitySweep(config.sparsity, config.bounds), config.bounds.published
    points = (len(sweep.networks(name)) + 1) * sgd.steps * sgd.batch_size
    return _through(config, sweep.penalised[name].hidden, points)


def greedy_search(config: Config, name: str) -> Cost:
    sweep = SparsitySweep(config.sparsity, config.bounds)
    points = (len(sweep.networks(name)) + len(config.sparsity.shrinkings)) * sweep.sizes[-1]
    return _through(config, sweep.penalised[name].hidden, points)


def first_layer_training(config: Config, width: int, prior_points: int) -> Cost:
    section, stable = config.sparsity, config.bounds.stable
    recipe = section.from_pretrained if prior_points else section.from_random
    points = len(config.bounds.sizes) * recipe.steps * recipe.batch_size
    points += stable.steps * stable.batch_size if prior_points else 0
    return _through(config, (width, width), 5 * points)


def first_layer_certifying(config: Config, width: int, size: int) -> Cost:
    return _through(config, (width, width), 20 * size)


def _through(config: Config, hidden: tuple[int, ...], points: int) -> Cost:
    """For work like so many points through one network of the experiments on sparsity."""
    megabytes = 1000 + max(config.bounds.sizes) * (2000 + 2 * sum(hidden)) // 100_000
    return Cost(memory_mb=megabytes, gpu=True, core_minutes=_minutes_through(hidden, points))


def _minutes_through(hidden: tuple[int, ...], points: int) -> float:
    weights = sum(a * b for a, b in pairwise((_BOUND_INPUTS, *hidden)))
    return 0.1 + points * weights / _BOUND_PRODUCTS_A_MINUTE


def _core_minutes(work: float) -> float:
    return Cost().core_minutes + work / _OPERATIONS_A_MINUTE


def _megabytes(size: Size) -> int:
    return 4 * (size.train + size.test) * size.features // 10**6


def _training_memory(size: Size) -> int:
    return _LIBRARIES_MB + 2 * _megabytes(size)


def _kernel_size(config: Config, task: str, test_points: int | None) -> Size:
    size, kernel = expected_size(config, task), config.kernel
    train = min(filter(None, (size.train, kernel.train_points)))
    return Size(
        train, min(filter(None, (size.test, kernel.test_points, test_points))), size.features
    )


def _first_points(config: Config, task: str, train: int, test: int) -> Size:
    size = expected_size(config, task)
    return Size(min(size.train, train), min(size.test, test), size.features)


def _dense_cost(size: Size, work: float) -> Cost:
    points = (size.train + size.test) * (size.features + 2 * _CONVOLVED_FEATURES)
    memory_mb = _training_memory(size) + 8 * (6 * max(size[:2]) ** 2 + points) // 10**6
    return Cost(8 if _core_minutes(work) > 1 else 1, memory_mb, True, _core_minutes(work))


def _weights(config: Config, size: Size) -> int:
    return config.network.width * (size.features + config.network.depth * config.network.width)


def _training(config: Config, task: str, model_mb: int, work: float) -> Cost:
    size = expected_size(config, task)
    least_mb = _TORCH_MB + _megabytes(size)
    keys = f"tasks.{task}.options.train" if config.tasks[task].loader else ""
    needs = least_mb, _megabytes(size) + model_mb, keys
    return Cost(1, _training_memory(size) + model_mb, True, _core_minutes(work), *needs)


def _linked_share(config: Config, task: str) -> float | None:
    kernel, row = config.kernel, config.tasks[task]
    bandwidth = row.bandwidth or kernel.bandwidth
    is_narrow = kernel.kernel == "gaussian" and bandwidth != "median" and bandwidth <= 1
    return _LINKED_SHARES.get(row.loader or "") if is_narrow and kernel.solver != "dense" else None


def _beside_a_solver(config: Config, task: str) -> int:
    return _TORCH_MB + _megabytes(expected_size(config, task))


def _kernel_cost(
    config: Config, task: str, needs: tuple[float, float, float], work: float, keys: str
) -> Cost:
    """`needs` are the solver's bytes: those to ask for, the least, and the least on a GPU."""
    wanted_mb, least_mb, card_mb = (math.ceil(need / 1e6) for need in needs)
    beside, minutes = _beside_a_solver(config, task), _core_minutes(work)
    keys = keys if config.tasks[task].loader else ""
    memory_mb = wanted_mb + beside + min(1000, max(0, _ORDINARY_MB - wanted_mb - beside))
    return Cost(8 if minutes > 1 else 1, memory_mb, True, minutes, least_mb + beside, card_mb, keys)


def _small_networks(config: Config, trainings: int) -> Cost:
    rare = config.rare
    minutes = trainings * rare.epochs * rare.train * _RARE_MINUTES_A_POINT
    population_mb = 4 * rare.chains * rare.moves * rare.epochs * rare.train // 10**6
    return Cost(memory_mb=2000 + 2 * population_mb, gpu=True, core_minutes=minutes)


def _passes(own: list[Network], points: int) -> Cost:
    """For work like so many points through each network."""
    megabytes = 1000 + max(network.size for network in own) * (4000 + sum(own[0].hidden)) // 100_000
    minutes = _minutes_through(own[0].hidden, len(own) * points)
    return Cost(memory_mb=megabytes, gpu=True, core_minutes=minutes)


def _data_free(config: Config) -> Cost:
    size, widths = config.bounds.all_points, [row.width for row in config.bounds.data_free]
    minutes = 0.1 + 10 * size * sum(widths) * _BOUND_INPUTS / _BOUND_PRODUCTS_A_MINUTE
    return Cost(memory_mb=1500 + size * max(widths) // 100_000, gpu=True, core_minutes=minutes)
