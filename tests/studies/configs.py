"""config.yaml with some changes, checked."""

import pytest
import yaml

from biasbound.pipeline.config.run import parse_config, parse_overridden
from biasbound.studies.config import Config
from biasbound.support.errors import SettingError
from tests.workflow.commands import ROOT
from tests.workflow.project import merged

DEFAULTS = yaml.safe_load((ROOT / "config.yaml").read_text("utf-8"))


def checked(changes):
    return parse_config(merged(DEFAULTS, changes), Config)


def refusal(changes):
    with pytest.raises(SettingError) as raised:
        parse_overridden(merged(DEFAULTS, changes), {}, Config)
    return str(raised.value)


def assert_full_in_the_reference(*sections):
    """The tables call a section's defaults the reference run's, which config.yaml made."""
    config = checked({})
    for name in sections:
        section = getattr(config, name)
        assert section == type(section)(), name
