"""Jobs of one task's kernel space: the exact law, and the paper's route."""

from typing import Any

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.tasks import DescentSchedule
from biasbound.pipeline.job import Cost, Job
from biasbound.pipeline.plans.stage import LIBRARIES_MB, bits_job, core_minutes
from biasbound.pipeline.plans.tasks import Size, expected_size
from biasbound.spaces.kernel.cost import descent_memory, exact_memory, operations

_OUTPUTS = 10  # for estimates of memory, on which the number has little effect
# Up to this, a job asks for enough to work in float64 and to cache the kernel matrix.
_AMPLE_MB = 6000


class KernelJobs:
    def __init__(self, config: Config, name: str, task: Job) -> None:
        self._config, self._name, self._task = config, name, task
        self._row = config.tasks[name]
        self._laws: dict[int | None, Job] = {}

    def bits(self) -> Job:
        kernel = self._config.kernel
        test_points = self._test_points(kernel.curve_test_points)
        settings = {**self._exact_settings(test_points), "shares": kernel.curve_shares}
        cost = self._exact_cost(test_points)
        curve = bits_job("kernel_curve", self._name, settings, {"task": self._task}, cost)
        settings = {"target": self._row.target, "seed": self._config.seed}
        return bits_job("kernel_bits", self._name, settings, {"law": self.law(), "curve": curve})

    def law(self, most_test_points: int | None = None) -> Job:
        points = self._test_points(most_test_points)
        if points not in self._laws:
            settings, cost = self._exact_settings(points), self._exact_cost(points)
            self._laws[points] = bits_job(
                "kernel_law", self._name, settings, {"task": self._task}, cost
            )
        return self._laws[points]

    def descent_bits(self, schedule: DescentSchedule) -> Job:
        descent, seed = self._config.descent, self._config.seed
        test_points = self._test_points(descent.test_points)
        solver = {
            **schedule.model_dump(exclude={"snapshots"}),
            **descent.pick("optimizer"),
            "seed": seed,
        }
        settings = {**self._settings(test_points, solver), "snapshots": schedule.snapshots}
        size = self._size(test_points)
        memory = _request([descent_memory(*size, _OUTPUTS, cached=c) for c in (True, False)], size)
        work = schedule.epochs * size.train**2 * (4 * size.test + 2 * size.features)
        cost = Cost(_threads(work), memory, True, core_minutes(work))
        inputs = {
            "descent": bits_job("descent", self._name, settings, {"task": self._task}, cost),
            "exact": self.law(descent.test_points),
        }
        settings = {"target": self._row.target, "seed": seed, **descent.pick("hypotheses")}
        cost = Cost(core_minutes=0.1 + descent.hypotheses / 1e5)
        return bits_job("descent_bits", self._name, settings, inputs, cost)

    def _test_points(self, most: int | None) -> int | None:
        """The tighter of `most` and the kernel space's own cap; `None` if neither can bind."""
        caps = [cap for cap in (most, self._config.kernel.test_points) if cap]
        known = self._row.options.test
        return None if not caps or (known and min(caps) >= known) else min(caps)

    def _settings(self, test_points: int | None, solver: dict[str, Any]) -> dict[str, Any]:
        kernel = self._config.kernel
        bandwidth = self._row.bandwidth or kernel.bandwidth
        space = {**kernel.pick("kernel", "noise"), "bandwidth": bandwidth, **solver}
        return {"space": space, "train_points": kernel.train_points, "test_points": test_points}

    def _exact_settings(self, test_points: int | None) -> dict[str, Any]:
        return self._settings(test_points, self._config.kernel.pick("solver", "precision"))

    def _size(self, test_points: int | None) -> Size:
        return expected_size(self._row).capped(self._config.kernel.train_points, test_points)

    def _exact_cost(self, test_points: int | None) -> Cost:
        """As for a dense kernel, since the plan cannot know whether screening will help."""
        size = self._size(test_points)
        precisions = ["float64"] + ["float32"] * (self._config.kernel.precision != "float64")
        memory = _request([exact_memory(*size, _OUTPUTS, precision=p) for p in precisions], size)
        work = operations([size[:2]], size.features)
        return Cost(_threads(work), memory, True, core_minutes(work))


def _request(needs: list[int], size: Size) -> int:
    """Megabytes, from the bytes that the best way and the leanest way need."""
    best, leanest = needs[0] / 1e6, needs[-1] / 1e6
    return int(1.05 * max(min(best, _AMPLE_MB), leanest)) + LIBRARIES_MB + 2 * size.megabytes


def _threads(work: float) -> int:
    return 8 if core_minutes(work) > 1 else 1
