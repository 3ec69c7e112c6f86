"""A config under which the bounds would not hold stops the run."""

import pytest

from biasbound.pipeline.config.run import parse_config
from biasbound.studies.bounds.settings import RIVALS, Contest
from biasbound.studies.config import Config
from biasbound.support.errors import SettingError
from tests.studies.configs import assert_full_in_the_reference, checked, refusal


def test_the_union_bound_covers_the_full_run_and_the_tuning_of_its_priors():
    assert checked({"bounds": {"choices_exponent": 3}})
    assert 10 ** checked({}).bounds.choices_exponent >= 1000**9 * checked({}).claims()


@pytest.mark.parametrize(
    "step", [{"standardise": True}, {"missing": "mean"}, {"categorical": "a"}, {"prepare": True}]
)
def test_bounds_on_inputs_prepared_from_the_whole_training_set_are_refused(step):
    own = {"files": {"train": "own.csv", "label": "y", **step}, "target": 0.01}
    with pytest.raises(SettingError, match="a prior would depend on the sample"):
        parse_config({"tasks": {"mnist": own}}, Config)


@pytest.mark.parametrize(
    ("loader", "exponent"), [("mnist", 3000), ("mnist-5k", 3000), ("fashion-mnist", 0)]
)
def test_designs_are_counted_on_the_data_that_shaped_the_recipe(loader, exponent):
    config = checked({"tasks": {"mnist": {"loader": loader}}})
    assert config.union_bound["designs_exponent"] == exponent


def test_each_rival_gets_the_same_candidates_and_effort():
    jobs = Contest(checked({}).bounds, 0).candidates
    for start in ("random", "pretrained"):
        own = [jobs[f"{start}-seed-2-for-{oracle}"] for oracle in RIVALS]
        for oracle, job in zip(RIVALS, own, strict=True):
            assert {design.pop("oracle") for design in job["designs"]} == {oracle}
        assert own[0] == own[1] == own[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": {"choices_exponent": 2}}, "bounds.choices_exponent is 2,"),
        ({"bounds": {"oracles": ["sparse", "magic"]}}, "bounds.oracles: 'magic'"),
        ({"bounds": {"oracles": ["global"]}}, "bounds.oracles: the figures need"),
    ],
    ids=str,
)
def test_a_bad_value_is_named(changes, message):
    assert message in refusal(changes)


def test_the_reference_is_the_full_run():
    assert_full_in_the_reference("bounds")
