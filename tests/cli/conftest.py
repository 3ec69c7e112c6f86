import json
import sys
from dataclasses import dataclass

import pytest

from biasbound.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        assert self.status == 0, self.err
        return [json.loads(line, parse_constant=refuse) for line in self.out.splitlines()]

    def assert_refused(self, cause):
        assert (self.status, self.out) == (2, "")
        assert cause in self.err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `biasbound` in this process, in an empty folder. Text is split at spaces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # which `certify --model` extends

    def command(words, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([*words.split(), *map(str, more)])
        return Outcome(ending.value.code, *capsys.readouterr())

    return command
