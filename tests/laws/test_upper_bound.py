import math
from pathlib import Path

import pytest
import yaml

from biasbound.laws import upper_bound
from biasbound.support.errors import SettingError

PUBLISHED = Path(__file__).parents[2] / "workflow" / "published.yaml"
CHARACTERS = [20, 29, 26, 41, 40, 24, 46, 14, 26, 34, 33, 22, 26, 43, 24, 48, 22, 16, 52, 47]
CHARACTERS += [40, 26, 40, 41, 33, 14, 42, 23, 17, 55]
MNIST = {"points": 60_000, "dimension": 14, "classes": 10, "radius": 17.179, "margin": 2.3987}
CIFAR = {"points": 50_000, "dimension": 27, "classes": 10, "radius": 54.916, "margin": 2.7506}
OMNIGLOT = {"ways": 20, "drawings": 20, "characters": CHARACTERS, "dimension": 29}
OMNIGLOT |= {"alphabet_dimension": 22, "radius": 49.4065, "margin": 5.47723}


@pytest.mark.parametrize(
    ("task", "formula", "constants"),
    [
        ("pendulum", upper_bound.control, {"points": 10_000, "margin": 0.001}),
        ("mnist", upper_bound.classification, MNIST),
        ("cifar10", upper_bound.classification, CIFAR),
        ("omniglot", upper_bound.few_shot, OMNIGLOT),
    ],
)
def test_the_formulas_give_the_published_column(task, formula, constants):
    row = yaml.safe_load(PUBLISHED.read_text())["table1"][task]
    assert formula(**constants, target=row["target"]) == pytest.approx(row["upper_bound"], rel=0.01)


def test_a_small_case_worked_without_logarithms():
    # On the 2-sphere, degree K = 3 has the wavenumber sqrt(12), and 16 harmonics lie up to it.
    margin, distance = 2 * math.pi / math.sqrt(12), math.sqrt(2 / 6 * 4 * math.pi * 2 / 10)
    expected = (2 * 2 * 16 - 10) * math.log2(math.sqrt(2) * 3 * distance / 0.01)
    bits = upper_bound.classification(
        points=10, dimension=2, classes=2, radius=1, margin=margin, target=0.01
    )
    assert bits == pytest.approx(expected, rel=1e-12)


def test_the_bound_is_never_negative_and_bad_constants_are_refused():
    assert upper_bound.classification(**MNIST, target=1e9) == 0
    assert upper_bound.classification(**MNIST | {"points": 10**20}, target=1e-3) == 0
    assert upper_bound.control(points=10**9, margin=0.1, target=1e3) == 0
    with pytest.raises(SettingError, match="margin"):
        upper_bound.classification(**MNIST | {"margin": 0}, target=1e-3)
