"""Settings of the models that are trained here and of the dropout space, and their costs."""

import math
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from biasbound.pipeline.config.section import (
    Count,
    ImportString,
    Name,
    NonNegative,
    Positive,
    SampleSize,
    Section,
    Share,
)
from biasbound.pipeline.costs import training_cost
from biasbound.pipeline.plan import Cost
from biasbound.pipeline.task_sources import expected_size
from biasbound.studies.table1.costs import weights_of
from biasbound.studies.table1.settings import WithTable1

_EPOCHS = 15  # the trainer's default, which planning cannot import without torch
# For one point in one epoch: for each input value, for each pixel, and whatever the input.
_ZOO_OPERATIONS = {
    "linear": (300, 0, 0),
    "fully_connected": (3000, 0, 1.6e6),
    "lenet": (0, 1.2e4, 0),
    "cnn": (0, 4.4e5, 0),
    "prototypical": (1.25e5, 0, 0),
}


class DropoutConfig(Section):
    rate: Share = 0.1
    masks: SampleSize = 100


class ModelConfig(Section):
    factory: ImportString
    title: str | None = None
    files: tuple[Path, ...] = ()
    epochs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Positive | None = None
    weight_decay: NonNegative | None = None


class ZooConfig(Section):
    runs: Count = 3
    most_epochs: Count | None = None
    models: dict[Name, ModelConfig] = Field(default_factory=dict)

    def recipe(self, model: str) -> dict[str, Any]:
        """How it is trained. What is not set keeps the trainer's default."""
        recipe = self.models[model].model_dump(
            exclude={"factory", "title", "files"}, exclude_none=True
        )
        if self.most_epochs:
            recipe["epochs"] = min(recipe.get("epochs", self.most_epochs), self.most_epochs)
        return recipe


class WithZoo(WithTable1):
    dropout: DropoutConfig = DropoutConfig()
    zoo: ZooConfig = ZooConfig()

    @model_validator(mode="after")
    def _models_exist(self) -> Self:
        for name, task in self.tasks.items():
            if unknown := set(task.models) - set(self.zoo.models):
                raise ValueError(f"tasks.{name}.models: {min(unknown)!r} is not in zoo.models")
        return self

    def zoo_departures(self) -> list[str]:
        """The settings that differ from the reference run's, for the tables' notes."""
        rows = [self.tasks[name] for name in self.rows if name in self.enabled_tasks]
        shortened = [
            f"zoo.models.{name}.epochs = {epochs} (reference: {_EPOCHS})"
            for name, model in self.zoo.models.items()
            if model.epochs and any(name in row.models for row in rows)
            if (epochs := self.zoo.recipe(name)["epochs"]) not in (_EPOCHS, self.zoo.most_epochs)
        ]
        return [
            *self.zoo.departures("zoo", "runs", "most_epochs"),
            *shortened,
            *self.dropout.departures("dropout", "rate", "masks"),
        ]


def dropout_cost(config: WithZoo, task: str) -> Cost:
    size = expected_size(config, task)
    points = 3 * size.train * config.network.epochs + config.dropout.masks * size.test
    weights = weights_of(config, size)
    return training_cost(config, task, 40 * weights // 10**6, 2 * weights * points)


def model_cost(config: WithZoo, task: str, model: str) -> Cost:
    """A model of the user's own counts as the prototypical network, a CNN of middling cost."""
    size, epochs = expected_size(config, task), config.zoo.recipe(model).get("epochs", _EPOCHS)
    module = config.zoo.models[model].factory.removeprefix("biasbound.spaces.zoo.")
    a_value, a_pixel, fixed = _ZOO_OPERATIONS.get(
        module.partition(":")[0], _ZOO_OPERATIONS["prototypical"]
    )
    is_colour = 3 * math.isqrt(size.features // 3) ** 2 == size.features
    point = size.features * (a_value + a_pixel / (3 if is_colour else 1)) + fixed
    work = config.zoo.runs * (epochs * size.train + size.test / 3) * point
    return training_cost(config, task, 1500 if point > 1e8 else 500, work)
