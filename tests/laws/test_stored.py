import math

import numpy as np
import pytest

from biasbound.laws.estimate import LossLaw
from biasbound.laws.fit import fit_losses
from biasbound.laws.generalized_chi2 import GeneralizedChi2
from biasbound.laws.kernel_law import KernelLaw
from biasbound.laws.stored import law_from_record, law_to_record
from biasbound.laws.trained import TrainedLossLaw
from biasbound.support.errors import ArtifactError, SettingError
from biasbound.support.records import read_record, write_record

LOSSES = np.random.default_rng(0).chisquare(200, 8) / 1000
LAWS = {
    "exact": lambda: GeneralizedChi2([0.1, 0.02], [1, 3], [0.5, 0], offset=0.01),
    "kernel": lambda: KernelLaw([0.3, 0], [0.2, 0.01], 2, {"warnings": ["Mind."]}),
    "fit": lambda: fit_losses(LOSSES, censor=0.2),
    "trained": lambda: TrainedLossLaw([math.nan, *LOSSES, 0.99], 1.0, censor=0.2),
    "count": lambda: TrainedLossLaw([math.inf] * 5 + [0.1], 1.0),
}


@pytest.mark.parametrize("kind", LAWS)
def test_a_law_comes_back_from_a_file_with_the_same_estimate(kind, tmp_path):
    law = LAWS[kind]()
    write_record(tmp_path / "law.json", "law", law_to_record(law))
    record = read_record(tmp_path / "law.json")
    restored = law_from_record(record)
    assert type(restored) is type(law)
    assert isinstance(restored, LossLaw)
    estimate = restored.estimate(0.15)
    assert estimate == law.estimate(0.15)
    assert (estimate.bits, estimate.reason) == (law.bits(0.15), None)
    assert estimate.method == {"kernel": "exact", "trained": "fit"}.get(kind, kind)
    assert ("losses" in record) == (estimate.method != "exact")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("exact", "no probability"), ("kernel", "out of reach"), ("count", "no law could be fitted")],
)
def test_bits_that_are_not_finite_have_a_reason(kind, cause):
    estimate = LAWS[kind]().estimate(1e-3)
    assert not math.isfinite(estimate.bits)
    assert cause in estimate.reason


def test_a_kernel_laws_own_record_is_read_too():
    law = LAWS["kernel"]()
    assert law_from_record(law.to_record()).estimate(0.1).warnings == ("Mind.",)


def test_what_would_come_back_changed_is_refused():
    class Shifted(GeneralizedChi2):
        pass

    with pytest.raises(SettingError, match="class Shifted cannot be stored"):
        law_to_record(Shifted(1, 1, 0))
    with pytest.raises(ArtifactError, match="lacks 'losses'"):
        law_from_record({"law": "fit"})
    with pytest.raises(ArtifactError, match="'later' is unknown"):
        law_from_record({"law": "later"})
