"""What shows only in a process of its own: imports, signals and closed pipes."""

import os
import signal
import subprocess
import sys
import types

import pytest

import biasbound

PROGRAM = [sys.executable, "-m", "biasbound"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_help_loads_no_numerical_library():
    script = """
import sys
from biasbound.cli.main import main
for command in ("", "bits", "tail", "certify", "init"):
    try:
        main([*command.split(), "--help"])
    except SystemExit as ending:
        assert ending.code == 0
sys.exit(", ".join({"numpy", "scipy", "torch", "pandas", "matplotlib"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.count("Usage: biasbound")) == (0, "", 5)


def test_ctrl_c_ends_cleanly(tmp_path):
    os.mkfifo(pipe := tmp_path / "table")

    def default_interrupt():  # a background job would inherit an ignored signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = [*PROGRAM, "bits", pipe, "--target", "1", "--plot", tmp_path / "law.png"]
    # Opening the pipe waits until the command has begun to read it.
    with subprocess.Popen(words, preexec_fn=default_interrupt, **PIPES) as run, pipe.open("w"):
        run.send_signal(signal.SIGINT)
        out, err = run.communicate(timeout=60)
    assert (run.returncode, out, err) == (130, b"", b"biasbound: interrupted\n")
    assert list(tmp_path.iterdir()) == [pipe]


@pytest.mark.parametrize("raised", ["", "ImportError"])
def test_ctrl_c_during_start_up_ends_cleanly(raised):
    script = f"""
import signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == "typer":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {raised}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
from biasbound.cli.main import main
main(["--version"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"biasbound: interrupted\n")


def test_closed_standard_streams(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    command("tail - --target 1").assert_refused("standard input is closed")
    for name in ("stderr", "stdout"):
        monkeypatch.setattr(sys, name, None)
        command("tail - --target 1").assert_refused("")


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*PROGRAM, "tail", "-", "--target", "1", "--json"], **PIPES) as run:
        run.stdout.close()
        run.stdin.write(b"1.1 1.4 0.9 1.2 1.3 1.0")
        run.stdin.close()
        assert (run.stderr.read(), run.wait(timeout=60)) == (b"", 1)


def test_version(command):
    assert command("--version").out == f"biasbound {biasbound.__version__}\n"


def test_init_prints_a_next_step_that_a_shell_can_run(command, monkeypatch):
    writer = types.SimpleNamespace(write_workflow=lambda folder: [folder / "Snakefile"])
    monkeypatch.setitem(sys.modules, "biasbound.cli.init", writer)
    assert "cd 'my $runs' && snakemake --cores all --configfile" in command("init", "my $runs").out
