"""Jobs of one task's network space, its dropout space, and the models measured against it."""

from typing import Any

from biasbound.pipeline.config.run import Config
from biasbound.pipeline.job import Cost, Job
from biasbound.pipeline.plans.stage import LIBRARIES_MB, bits_job, core_minutes
from biasbound.pipeline.plans.tasks import expected_size
from biasbound.support.errors import SettingError

RECIPE = ("width", "depth", "epochs", "batch_size", "learning_rate")
_ZOO_OPERATIONS_A_VALUE = 4e4  # of a small CNN, for each input value and epoch
_ZOO_EPOCHS = 15


class NetworkJobs:
    def __init__(self, config: Config, name: str, task: Job, networks_per_job: int) -> None:
        self._config, self._name, self._task = config, name, task
        self._row = config.tasks[name]
        self._size = expected_size(self._row)
        network = config.network
        starts = range(0, network.count, networks_per_job)
        parts = [range(start, min(start + networks_per_job, network.count)) for start in starts]
        inputs = {"task": task, **{f"part/{p.start}-{p.stop}": self._part(p) for p in parts}}
        settings = {"target": self._row.target, **network.pick("count", "censor")}
        self.bits = bits_job("network_bits", name, settings, inputs)

    def dropout_bits(self) -> Job:
        config = self._config
        space = {**config.network.pick(*RECIPE), "rate": config.dropout.rate}
        settings = {"space": space, "masks": config.dropout.masks, "seed": config.seed}
        losses = bits_job("dropout", self._name, settings, {"task": self._task}, self._cost(2))
        inputs = {"task": self._task, "dropout": losses}
        return bits_job("dropout_bits", self._name, {"target": self._row.target}, inputs)

    def model_bits(self, quoted: list[dict[str, Any]]) -> Job:
        rates = {each["model"]: each["error"] / 100 for each in quoted if each["error"] is not None}
        zoo = {f"zoo/{model}": self._zoo(model) for model in self._row.models}
        inputs = {"task": self._task, "space": self.bits, **zoo}
        return bits_job("model_bits", self._name, {"error_rates": rates}, inputs)

    def _part(self, part: range) -> Job:
        space = self._config.network.pick(*RECIPE, "precision", "sampler")
        settings = {"space": space, "seed": self._config.seed}
        cost = self._cost(len(part))
        return bits_job("networks", self._name, settings, {"task": self._task}, cost, part=part)

    def _zoo(self, name: str) -> Job:
        zoo = self._config.zoo
        model = zoo.models[name]
        recipe = model.model_dump(exclude={"factory", "title"}, exclude_none=True)
        if zoo.most_epochs:
            recipe["epochs"] = min(recipe.get("epochs", zoo.most_epochs), zoo.most_epochs)
        settings = {
            "factory": model.factory,
            "recipe": recipe,
            "runs": zoo.runs,
            "seed": self._config.seed,
        }
        values = self._size.train * self._size.features * recipe.get("epochs", _ZOO_EPOCHS)
        work = zoo.runs * values * _ZOO_OPERATIONS_A_VALUE
        cost = Cost(1, self._memory() + 500, True, core_minutes(work))
        inputs, code = {"task": self._task}, (model.factory,)
        job = bits_job("zoo", f"{self._name}-{name}", settings, inputs, cost, code=code)
        try:
            job.code_key  # noqa: B018 (a missing module is named here, with its config key)
        except SettingError as error:
            raise SettingError(f"zoo.models.{name}.factory: {error}") from None
        return job

    def _cost(self, networks: int) -> Cost:
        network = self._config.network
        weights = network.width * (self._size.features + network.depth * network.width)
        work = 6 * networks * weights * self._size.train * network.epochs
        return Cost(1, self._memory() + 40 * weights // 10**6, True, core_minutes(work))

    def _memory(self) -> int:
        return LIBRARIES_MB + 2 * self._size.megabytes
