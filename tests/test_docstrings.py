"""What a user may call lists its arguments."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import biasbound

ROOT = Path(__file__).parents[1]
# What the docs describe, or a public call returns, with no import statement to show for it.
DESCRIBED = [
    "certificates.certify:certify_each",
    "certificates.certify:holdout_bound",
    "certificates.study.sensitivity:LocalSensitivity",
    "laws.estimate:LossLaw",
    "laws.estimator_error:estimator_error",
    "laws.fit:LossFit",
    "laws.kernel_law:KernelLaw",
    "laws.published_route:bridge",
    "laws.trained:TrainedLossLaw",
    "laws.upper_bound:classification",
    "laws.upper_bound:control",
    "laws.upper_bound:few_shot",
    "spaces.kernel.cost:descent_memory",
    "spaces.kernel.cost:exact_memory",
    "spaces.rare.tail:RareEstimate",
    "spaces.rare.tail:RareTail",
]


def public_names():
    text = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    imports = re.findall(r"^from (biasbound[\w.]*) import ([\w, ]+)$", text, re.MULTILINE)
    names = {f"{module}:{name}" for module, names in imports for name in names.split(", ")}
    names |= {f"biasbound:{name}" for name in biasbound.__all__}
    return sorted(names | {f"biasbound.{name}" for name in DESCRIBED})


def listed(docstring):
    """The entries `name:` and `name, other:` under Args or Attributes."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?: .*\n?)+)", docstring or "", re.MULTILINE)
    entries = re.findall(r"^    ([\w*, ]+?)(?: \(.*\))?: ", "".join(sections), re.MULTILINE)
    return {name.lstrip("*") for entry in entries for name in entry.split(", ")}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("biasbound")


def unlisted(thing):
    """Each argument of a function, or of a class and its public methods, that is not listed."""
    if inspect.isclass(thing):
        methods = inspect.getmembers(thing, lambda each: inspect.isroutine(each) and is_ours(each))
        missing = [gap for name, each in methods if name[0] != "_" for gap in unlisted(each)]
        if not is_ours(thing.__init__):
            return missing
        called, known = thing.__init__, listed(inspect.getdoc(thing.__init__))
        known = known.union(*(listed(inspect.getdoc(each)) for each in thing.__mro__))
    else:
        missing, called, known = [], thing, listed(inspect.getdoc(thing))
    arguments = inspect.signature(called).parameters.keys() - {"self"}
    return missing + [f"{thing.__qualname__}({name})" for name in sorted(arguments - known)]


@pytest.mark.parametrize("name", public_names())
def test_a_public_docstring_lists_every_argument(name):
    thing = resolve_name(name)
    assert not callable(thing) or unlisted(thing) == []


def test_a_mention_in_passing_does_not_count():
    def draw(count, seed, *sizes, device):
        """Draw from `seed`.

        Args:
            count, *sizes: How many. The
                device: is not an entry here.
        """

    assert [gap.rpartition("(")[2] for gap in unlisted(draw)] == ["device)", "seed)"]
