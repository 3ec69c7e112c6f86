"""Runs every block of the tutorial, and checks what its text says of their output."""

import re
import shlex
from pathlib import Path

import pytest
import torch
import typer

from biasbound.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def own_random_state():
    with torch.random.fork_rng(devices=[]):
        yield


def test_the_tutorial(command, capsys):
    page = (DOCS / "your-own-data.md").read_text(encoding="utf-8")
    names, outcomes, printed = {}, [], ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
            printed += capsys.readouterr().out
        else:
            program, *arguments = shlex.split(block.replace("\\\n", " "))
            outcomes.append(command("", *arguments))
            assert (program, outcomes[-1].status) == ("biasbound", 0), outcomes[-1].err
    spaces, tail, fitted, raw, networks, certificate = outcomes

    lows, highs = zip(*re.findall(r"([\d.]+) to ([\d.]+)\n", spaces.out), strict=True)
    assert len(lows) == 3
    assert max(map(float, lows)) < min(map(float, highs))
    assert Path("spaces.png").stat().st_size
    assert "nearly the identity" in raw.err
    assert not fitted.err.count("warning")
    ends, exact = printed.splitlines()[3:5]
    assert f"Accuracy 0.72: {ends}" in tail.out
    assert f"Target 0.01: {exact}" in fitted.out
    assert Path("wines.png").stat().st_size
    assert networks.records[0]["method"] == "range"
    assert names["table"].bits.isna().all()
    assert (names["table"].low < names["table"].high).all()

    bound = float(re.search(r"test error <= ([\d.]+)", certificate.out)[1])
    x, y = names["draw"](100_000)
    assert (names["model"](x).argmax(1) != y).double().mean() < bound < 0.5


def test_the_reference_lists_every_option():
    page = (DOCS / "your-own-data.md").read_text("utf-8")
    commands = typer.main.get_command(app).commands.values()
    options = {name for c in commands for p in c.params for name in [*p.opts, *p.secondary_opts]}
    listed = set(re.findall(r"--[a-z][a-z-]+", page)) - {"--help", "--version"}
    assert listed == {name for name in options if name.startswith("--")}
