"""A config past a limit is refused before anything is built from it."""

import subprocess
import sys
from pathlib import Path

import pytest

from biasbound.pipeline.config.files import check_config_file
from biasbound.support.errors import SettingError

ROOT = Path(__file__).parents[3]


def chain(first, step, length):
    lines = (f"k{i}: &k{i} {step.replace('@', f'*k{i - 1}')}\n" for i in range(1, length))
    return f"k0: &k0 {first}\n{''.join(lines)}"


EXCESSIVE = {
    "aliases": (chain("[a, b]", "[@, @, @, @]", 15), "line 8: .* limit of 50,000 values"),
    "merges": (chain("{a: 1}", "{<<: [@, @, @, @, @, @, @]}", 9), "limit of 50,000 values"),
    "lists": ("run: " + "[" * 800 + "]" * 800, "limit of 20 levels"),
    "mappings": ("{a: " * 20_000 + "}" * 20_000, "limit of 20 levels"),
    "nested by aliases": (chain("[a]", "[@]", 30), "line 20: .* limit of 20 levels"),
    "circle": ("a: &a {b: *a}", r"\*a lies within"),
    "bytes": ("a: " + "b" * 2**20, "limit of 1,048,576 bytes"),
}


@pytest.mark.parametrize("name", EXCESSIVE)
def test_a_limit_is_named(name, tmp_path):
    content, message = EXCESSIVE[name]
    (path := tmp_path / "config.yaml").write_text(content)
    with pytest.raises(SettingError, match=message):
        check_config_file(path)


def test_a_config_at_the_limit_passes(tmp_path):
    (path := tmp_path / "config.yaml").write_text(chain("[a]", "[@]", 19))
    assert check_config_file(path)["k2"] == [[["a"]]]


@pytest.mark.parametrize("name", ["aliases", "lists"])
def test_snakemake_refuses_before_it_reads_the_file(name, tmp_path):
    (path := tmp_path / "config.yaml").write_text(EXCESSIVE[name][0])
    words = [sys.executable, "-m", "snakemake", "-n", "-d", tmp_path, "--configfile", path]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "limit of" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
