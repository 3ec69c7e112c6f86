"""The three lists of dependencies, and the three statements of the version, agree."""

import tomllib

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import biasbound
from tests.workflow.commands import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def pins(lines):
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    return {canonicalize_name(name): version for name, version in pairs}


PINNED = pins((ROOT / "envs/requirements.txt").read_text().splitlines())


def test_every_dependency_is_pinned_within_its_range():
    for text in (*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dev"]):
        requirement = Requirement(text)
        assert PINNED[canonicalize_name(requirement.name)] in requirement.specifier


def test_no_pin_needs_cuda():
    assert [name for name in PINNED if name.startswith(("nvidia", "cuda", "triton"))] == []
    assert [version for version in PINNED.values() if "+" in version] == []


def test_the_conda_environment_has_every_dependency_at_its_pin():
    environment = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())
    names = (canonicalize_name(Requirement(text).name) for text in PROJECT["dependencies"])
    assert pins(environment["dependencies"][-1]["pip"]) == {name: PINNED[name] for name in names}


def test_one_version():
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"]
    assert biasbound.__version__ == PROJECT["version"] == cited
