"""Import paths of earlier releases keep working."""

from importlib import import_module

import pytest

from biasbound.support.moved import MOVED, MOVED_NAMES


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_gives_the_very_same_module(old):
    assert import_module(f"biasbound.{old}") is import_module(f"biasbound.{MOVED[old]}")


def test_an_unknown_path_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("biasbound.absent")


@pytest.mark.parametrize("module", MOVED_NAMES)
def test_an_old_name_gives_the_very_same_object_and_an_unknown_one_is_missing(module):
    old = import_module(f"biasbound.{module}")
    for name, place in MOVED_NAMES[module].items():
        home, _, current = place.rpartition(".")
        assert getattr(old, name) is vars(import_module(f"biasbound.{home}"))[current]
    assert not hasattr(old, "absent")


def test_an_old_name_is_found_through_its_old_module():
    from biasbound.spaces.kernel.plans import Plan

    assert Plan(blocks=[], precision="float64", threshold=0.5, may_jitter=False).threshold == 0.5
