"""The model of config.yaml: the sections of every study. Defaults are the reference run's."""

from collections.abc import Mapping

from biasbound.pipeline.config.section import Name
from biasbound.studies.architectures.settings import WithArchitectures
from biasbound.studies.bounds.settings import WithBounds
from biasbound.studies.drawn.settings import WithDrawn
from biasbound.studies.estimator_error.settings import WithEstimatorError
from biasbound.studies.picked.settings import WithPicked
from biasbound.studies.rare.settings import WithRare
from biasbound.studies.table1.settings import RowConfig, WithTable1
from biasbound.studies.zoo.settings import WithZoo


class Config(
    # A study stands before those that it builds on.
    WithZoo,
    WithEstimatorError,
    WithTable1,
    WithPicked,
    WithDrawn,
    WithBounds,
    WithArchitectures,
    WithRare,
):
    tasks: Mapping[Name, RowConfig]
