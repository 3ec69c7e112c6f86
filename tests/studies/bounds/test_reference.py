"""The reference's certificates, and what its verdict on sparsity rests on."""

import math
import shutil

import mpmath
import pandas as pd
import pytest

from biasbound.studies.bounds.recheck import from_terms
from biasbound.studies.bounds.records import DrawnNetworks, Networks
from biasbound.studies.bounds.tidy import certificates
from tests.report.conftest import REFERENCE
from tests.studies.published import assert_columns_are_documented, assert_records_are_whole


def test_each_bound_follows_from_its_terms_and_an_edited_one_does_not(tmp_path):
    results = list(from_terms(REFERENCE))
    assert len(results) > 500
    assert [what for what, *_, agrees in results if not agrees] == []
    for folder in ("data", "drawn"):
        shutil.copytree(REFERENCE / folder, tmp_path / folder)
    path = tmp_path / "data/certificates.csv"
    stated = min(bound for what, bound, *_ in results if " by sparse " in what)
    path.write_text(path.read_text().replace(repr(stated), repr(0.999 * stated), 1))
    assert [each[1] for each in from_terms(tmp_path) if not each[3]] == [0.999 * stated]


def test_no_random_move_meets_the_requirement_and_every_curves_network_does(reference):
    report = reference["bounds"]
    for label in report.inputs:
        for network in report.record(label)["networks"] if "drawn" not in label else ():
            allowed = min(0.2, (1 - network["improvement"]) * network["prior"]["sample"])
            assert network["random_move"]["sample"] > allowed
            assert network["meets"] or not label.startswith("curves/pretrained")


def test_every_certified_error_counts_the_recipes_designs():
    rows = pd.read_csv(REFERENCE / "data/certificates.csv").query("method != 'theorem13'")
    assert (rows.query("method != 'holdout'").log_settings > 3030 * math.log(10)).all()
    table = pd.read_csv(REFERENCE / "bounds/best_against_best.csv").set_index("Certificate")
    for name in ("Global", "Sparse", "Gradient", "Drawn", "Hold-out"):
        method = name.lower().replace("-", "")
        assert table.loc[[name], "Certified error: most"].iloc[0] in {
            *rows[rows.method == method].bound
        }
    for row in rows.query("method == 'holdout'").iloc[::20].itertuples():
        m, errors = row.sample_size, round(row.sample_error * row.sample_size)
        bound = mpmath.mpf(row.bound)
        terms = (
            mpmath.binomial(m, k) * bound**k * (1 - bound) ** (m - k) for k in range(errors + 1)
        )
        assert -3036 < mpmath.log10(mpmath.fsum(terms) / row.delta) < -3030


def test_the_columns_are_documented(tmp_path):
    assert_columns_are_documented(certificates, tmp_path)


@pytest.mark.parametrize(
    ("rule", "kind"), [("candidates", Networks), ("drawn_bounds", DrawnNetworks)]
)
def test_a_published_record_loses_nothing_when_it_is_read(rule, kind, tmp_path):
    assert_records_are_whole(rule, kind, tmp_path)
