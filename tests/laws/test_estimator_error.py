import json

import numpy as np
import pytest

from biasbound.laws.estimator_error import estimator_error
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.support.errors import SettingError


def test_the_sampling_error_falls_as_one_over_the_root_of_the_count():
    law = GeneralizedChi2(1e-4, 1e4, 1e3)
    result = estimator_error(law, 1e-3, counts=(100, 1_000, 10_000), trials=40)
    known, mle = result["estimators"]["known_split"], result["estimators"]["mle"]
    assert result["floor"] < 1e-6 * result["truth"]
    assert known["error_slope_se"] < 0.05
    assert known["error_slope"] == pytest.approx(-0.5, abs=3 * known["error_slope_se"])
    assert mle["error_slope"] > -0.25  # the split is still unknown at 10,000 losses
    assert known["error"] == pytest.approx(
        np.hypot(known["bias"], np.multiply(known["spread"], (39 / 40) ** 0.5))
    )


def test_a_law_outside_the_family_leaves_a_floor():
    law = GeneralizedChi2([1, 0.05], [5, 100], 0)
    result = estimator_error(law, 1.0, counts=(1_000, 20_000), trials=4)
    moments = result["estimators"]["moments"]
    assert result["floor"] > 0.5 * result["truth"]
    assert moments["error"][-1] == pytest.approx(result["floor"], rel=0.05)
    assert moments["spread"][-1] < 0.05 * result["floor"]
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize(
    ("target", "options"), [(1e9, {}), (1.0, {"counts": [10, 10]}), (1.0, {"trials": 2})]
)
def test_an_experiment_that_can_show_nothing_is_refused(target, options):
    with pytest.raises(SettingError):
        estimator_error(GeneralizedChi2(1, 5, 0), target, **options)
