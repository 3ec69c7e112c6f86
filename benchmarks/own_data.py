"""Start-up time of the command, and how its time and memory grow with ten times the input.

    python benchmarks/own_data.py [--small] [--device cpu]

Each measurement is a fresh process. Its imports are loaded first and not counted, so the figures
are those of the work: CPU seconds, and the rise of the peak resident memory (Linux).
"""

import argparse
import contextlib
import io
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

FEATURES = 20


def write_inputs(folder: Path, rows: int) -> None:
    import numpy as np
    import pandas as pd
    from safetensors.numpy import save_file

    random = np.random.default_rng(0)
    y = random.integers(3, size=rows)
    x = random.normal(size=(rows, FEATURES)) + 6 * np.eye(3, FEATURES)[y]
    table = pd.DataFrame(x.round(5)).add_prefix("x").assign(label=y)
    table.to_csv(folder / "clean.csv", index=False)
    table.to_csv(folder / "european.csv", sep=";", decimal=",", lineterminator="\r\n")
    table[: rows // 25].to_csv(folder / "kernel.csv", index=False)
    np.savez(folder / "sample.npz", x=x[: rows // 2], y=y[: rows // 2])
    np.savetxt(folder / "losses.txt", random.chisquare(200, rows // 10) * 2e-5)
    for name, step in (("prior", 0), ("model", 1e-3)):
        layers = {"0.weight": np.eye(64, FEATURES) + step, "2.weight": np.eye(3, 64) + step}
        save_file(layers, folder / name)


def measure(case: str, folder: Path, device: str) -> tuple[float, float]:
    with contextlib.chdir(folder.parent / "warm-up"):
        work(case, device)
    Path("/proc/self/clear_refs").write_text("5")  # this process's peak starts again from now
    memory, started = _status("VmRSS"), time.process_time()
    with contextlib.chdir(folder):
        work(case, device)
    return time.process_time() - started, _status("VmHWM") - memory


def work(case: str, device: str) -> None:
    verb, file, *_ = words = case.split()
    if verb == "load_files":
        from biasbound.tasks.files.load import load_files

        load_files(file)
    elif verb == "pandas.read_csv":
        import pandas as pd

        pd.read_csv(file)
    else:
        from biasbound.cli.app import app

        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            app(words + ["--device", device] * (verb != "tail"), standalone_mode=False)


def _status(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def start_up_seconds(*words: str) -> float:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(3):
        before = children()
        subprocess.run([sys.executable, "-m", "biasbound", *words], check=True, capture_output=True)
        times.append(children() - before)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tenth of the sizes")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    rows = 2_000 if options.small else 20_000

    for words in (["--help"], ["bits", "--help"], ["tail", "--help"], ["certify", "--help"]):
        print(f"biasbound {' '.join(words):<15} {start_up_seconds(*words):.2f} CPU s")

    cases = {
        "pandas.read_csv clean.csv": rows,
        "load_files clean.csv": rows,
        "load_files european.csv": rows,
        "tail losses.txt --target 0.001": rows // 10,
        "certify model sample.npz --activation relu --prior prior": rows // 2,
        "bits kernel.csv --target 0.01 --bandwidth median": rows // 25,
    }
    print(f"\n{'':<26}{'rows at 1x':>11}{'s, 1x':>8}{'s, 10x':>8}{'MiB, 1x':>9}{'MiB, 10x':>9}")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        folders = {name: Path(scratch, name) for name in ("warm-up", "1x", "10x")}
        for folder, count in zip(folders.values(), (500, rows, 10 * rows), strict=True):
            folder.mkdir()
            write_inputs(folder, count)
        for case, count in cases.items():
            (one, small), (ten, large) = (
                fresh.submit(measure, case, folders[size], options.device).result()
                for size in ("1x", "10x")
            )
            name = " ".join(case.split()[:2])
            print(f"{name:<26}{count:>11,}{one:>8.2f}{ten:>8.2f}{small:>9.0f}{large:>9.0f}")
    print("\nThe dense kernel solver needs n^3 time and n^2 memory; the others need n.")


if __name__ == "__main__":
    main()
