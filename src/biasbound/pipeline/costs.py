"""What the studies' estimates of time and memory share. No estimate enters a key.

The constants are fitted to the reference run's own times: see docs/cluster.md.
"""

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.tasks.registry import Size

_LIBRARIES_MB = 1200
TORCH_MB = 800  # what a stage must leave to the libraries, of the memory that it is granted
OPERATIONS_A_MINUTE = 3e12  # of one core, in float32
BACKBONE_OPERATIONS_A_PIXEL = 7e4  # of ResNet-18


def loading(config: Config, task: str) -> Cost:
    megabytes = megabytes_of(expected_size(config, task))
    return Cost(memory_mb=500 + 3 * megabytes, core_minutes=0.04 + megabytes / 10_000)


def core_minutes_of(work: float) -> float:
    return Cost().core_minutes + work / OPERATIONS_A_MINUTE


def megabytes_of(size: Size) -> int:
    return 4 * (size.train + size.test) * size.features // 10**6


def training_memory(size: Size) -> int:
    return _LIBRARIES_MB + 2 * megabytes_of(size)


def training_cost(config: Config, task: str, model_mb: int, work: float) -> Cost:
    size = expected_size(config, task)
    least_mb = TORCH_MB + megabytes_of(size)
    keys = f"tasks.{task}.options.train" if config.tasks[task].loader else ""
    needs = least_mb, megabytes_of(size) + model_mb, keys
    return Cost(1, training_memory(size) + model_mb, True, core_minutes_of(work), *needs)
