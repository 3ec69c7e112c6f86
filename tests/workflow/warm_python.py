"""Snakemake and its jobs, forked from a server that has imported their libraries.

Importing them takes most of a tiny job's time. Nothing of biasbound is loaded here, so each call
gets the code that its PYTHONPATH names. Stories about processes, such as a kill, start real ones.

    python warm_python.py serve FOLDER           until standard input closes
    python warm_python.py call FOLDER WORD...    in place of `python WORD...`
"""

import json
import os
import socket
import sys

_LIBRARIES = """snakemake.cli snakemake.api pandas pydantic rich.table mlxtend.data torch._dynamo
scipy.stats scipy.interpolate matplotlib.figure matplotlib.backends.backend_pdf
matplotlib.backends.backend_agg safetensors.torch"""


def call(folder, words):
    if "run_job" not in "".join(words[:2]) and words[:2] != ["-m", "snakemake"]:
        os.execv(sys.executable, [sys.executable, *words])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{folder}/socket")
        socket.send_fds(server, [b"."], [0, 1, 2])
        request = [words, os.path.realpath("."), dict(os.environ)]
        server.sendall(json.dumps(request).encode() + b"\n")
        sys.exit(int(server.recv(8) or 1))


def serve(folder):
    import gc
    import importlib
    import select
    import shutil
    import signal

    for name in _LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as server:
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as caller:
                if not os.fork():
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    caller.sendall(b"%d" % _become(caller, folder))
                    os._exit(0)
    shutil.rmtree(folder)


def _become(caller, folder):
    import atexit
    import runpy
    import traceback

    for stream, given in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(given, stream)
    words, directory, environment = json.loads(caller.makefile().readline())
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.executable = f"{folder}/python"  # so that Snakemake starts its jobs here too
    status = 0
    try:
        if words[0] == "-m":
            sys.argv, sys.path[:0] = words[1:], [directory]
            runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = words
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    return status


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        call(sys.argv[2], sys.argv[3:])
