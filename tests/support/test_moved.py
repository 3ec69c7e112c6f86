"""Import paths of earlier releases keep working."""

from importlib import import_module

import pytest

from biasbound.support.moved import MOVED


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_gives_the_very_same_module(old):
    assert import_module(f"biasbound.{old}") is import_module(f"biasbound.{MOVED[old]}")


def test_an_unknown_path_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("biasbound.absent")
