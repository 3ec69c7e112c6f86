"""The digest of code sees its meaning, and not its wording or the Python that parses it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from biasbound.pipeline.fingerprint import content_digest, syntax_digest
from tests.workflow.commands import ROOT

SAMPLE = '''
"""A docstring."""
import math

class Law(Base, flag=True):
    """Another."""

    async def bits(self, target: float = 1e-3, /, *rest, width=0, **more) -> "str":
        match rest:
            case [first, *_] if first is not None:
                return f"{first!r:>{width}} bits" f"{target:.3g}{'é'}" "" f"{width=}"
        try:
            return [lambda: -x // 2 for x in rest[1:, ...] if (y := x) >= 0j], b"\\xff", f""
        except* ValueError as error:
            raise RuntimeError from error
'''
_DIGESTS = """
import json, sys
from biasbound.pipeline.fingerprint import syntax_digest
print(*map(syntax_digest, json.load(sys.stdin)))
"""


def other_pythons():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for minor in sorted({*range(11, 20)} - {sys.version_info.minor}):
        found = [*pyenv.glob(f"versions/3.{minor}.*/bin/python"), shutil.which(f"python3.{minor}")]
        if found[0] and not Path(found[0]).is_relative_to(pyenv / "shims"):
            yield pytest.param(found[0], id=f"3.{minor}")


def test_the_digest_is_pinned():
    """If this changes, every user's artifacts lose their keys."""
    assert syntax_digest(SAMPLE)[:16] == "adb17dbbad7a3b11"
    assert content_digest(Path("sample.py"), SAMPLE.encode()) == "b526574511dd4af9"


@pytest.mark.parametrize("python", list(other_pythons()))
def test_another_python_gives_the_same_digests(python):
    modules = sorted((ROOT / "src/biasbound").rglob("*.py"))[::5]
    sources = [SAMPLE, *(text for file in modules if 'f"' in (text := file.read_text("utf-8")))]
    digests = subprocess.run(
        [python, "-B", "-c", _DIGESTS],
        input=json.dumps(sources),
        env={**os.environ, "PYTHONPATH": str(ROOT / "src")},
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()
    assert digests == [syntax_digest(source) for source in sources]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ('"""Another."""', "# a comment", True),
        ("A docstring.", "Reworded.", True),
        ("1e-3", "(0.001)", True),
        ("\n", "\r\n", True),
        ("1e-3", "1e-4", False),
        ("width=0", "width=0.0", False),
        ("width=0", "width=False", False),
        ("width=0", "width=None", False),
        (">= 0j", "> 0j", False),
        (".3g", ".4g", False),
        ("rest[1:,", "rest[:1,", False),
    ],
)
def test_only_meaning_counts(old, new, is_same):
    assert old in SAMPLE
    assert (syntax_digest(SAMPLE.replace(old, new)) == syntax_digest(SAMPLE)) == is_same


@pytest.mark.parametrize(
    ("new", "is_same"),
    [
        ("raise DataError(f'{x} is bad')", True),
        ("raise SettingError('too large')", False),
        ("raise DataError('too large', x)", False),
        ("raise DataError(describe(x))", False),
        ("return DataError('too large')", False),
    ],
)
def test_only_the_wording_of_an_error_is_left_out(new, is_same):
    assert (syntax_digest(new) == syntax_digest("raise DataError('too large')")) == is_same


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("// one", "/* another,\n longer */", True),
        ("\nint", "\n\n    int", True),
        ("= 1", "= 2", False),
        ('"a // b"', '"a // c"', False),
        ("1\nint", "1 int", False),
    ],
)
def test_a_native_kernel_counts_without_its_comments(tmp_path, old, new, is_same):
    kernel = '#define N 1\nint x = 1; // one\nchar *s = "a // b";\n'
    digests = []
    for text in (kernel, kernel.replace(old, new)):
        (tmp_path / "fast.c").write_text(text)
        digests.append(content_digest(tmp_path / "fast.py", b"import ctypes"))
    assert old in kernel
    assert (digests[0] == digests[1]) == is_same
