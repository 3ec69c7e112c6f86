"""Snakemake's command, forked from a process that has imported it: a second saved on each call.

Nothing of biasbound is loaded here, so each call gets the code that its PYTHONPATH names.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

_PRELOADED = ("snakemake.cli", "snakemake.api", "numpy", "pandas", "pydantic", "rich.table")


def run(arguments, folder, environment):
    """Its exit status, and all that it printed."""
    with tempfile.NamedTemporaryFile("r") as output:
        request = [list(map(str, arguments)), str(folder), environment, output.name]
        print(json.dumps(request), file=_server().stdin, flush=True)
        return int(_server().stdout.readline()), output.read()


@cache
def _server():
    """It ends with its input, when the tests do."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", __file__], env=environment, text=True, **pipes)


def _become_snakemake(arguments, folder, environment, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["snakemake", *arguments]
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    printed = Path(output).open("a")  # noqa: SIM115
    for stream in (1, 2):
        os.dup2(printed.fileno(), stream)
    status = 0
    try:
        sys.modules["snakemake.cli"].main(arguments)
    except SystemExit as ending:
        status = ending.code or 0
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    for name in _PRELOADED:
        import_module(name)
    with suppress(KeyboardInterrupt):
        for line in sys.stdin:
            if not (child := os.fork()):
                _become_snakemake(*json.loads(line))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
