"""A user's copy of the project, with its own src/, and the commands that they run in it."""

import compileall
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.freshness import fresh_receipts, pending_jobs
from biasbound.pipeline.plan import Plan
from biasbound.pipeline.receipts import RECEIPT

REPOSITORY = Path(__file__).parents[2]
TINY = "workflow/presets/tiny.yaml"
TABLE1 = "results/tiny/table1/.done"
_FOLDERS = ("src", "scripts", "workflow", "profiles", "envs")
_FILES = ("Snakefile", "config.yaml", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_PATIENCE = 900  # seconds; only a hang comes near it
_PRINT_PENDING = """
import json, sys
from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.digests import load_remembered
from biasbound.pipeline.freshness import fresh_receipts, pending_jobs
from biasbound.pipeline.plan import Plan
load_remembered()
plan = Plan(parse_config(json.loads(sys.argv[1])))
print(*(job.rule for job in pending_jobs(plan, set(fresh_receipts(plan)))))
"""

# Writing records is in no key, so this holds a real stage in mid-work and retrains nothing.
_PAUSE = """
import os as _os, time as _time
_write_record = write_record

def write_record(path, kind, content):
    if (moment := _os.environ.get("PAUSE_AT")) and path.match(moment):
        Path("paused").touch()
        while Path("paused").exists():
            _time.sleep(0.05)
    _write_record(path, kind, content)
"""


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}


def wait_until(condition, process):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert process.poll() is None, "the process ended too early"
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Project:
    """Commands run on the tiny preset, changed by `settings`."""

    def __init__(self, root):
        self.root = root
        self.settings = {}
        self.environment = {
            "PYTHONPATH": str(root / "src"),
            "BIASBOUND_MIRROR": str(root.parent / "empty mirror"),
            "CUDA_VISIBLE_DEVICES": "",
            "DVC_SITE_CACHE_DIR": str(root.parent / "dvc state"),
            "DVC_NO_ANALYTICS": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
        }

    @classmethod
    def unpack(cls, root):
        """As from a source archive: no git, no data and no results."""
        for folder in _FOLDERS:
            shutil.copytree(REPOSITORY / folder, root / folder)
        for file in _FILES:
            (root / file).parent.mkdir(exist_ok=True)
            shutil.copy(REPOSITORY / file, root / file)
        project = cls(root)
        project.append("src/biasbound/support/records.py", _PAUSE)
        compileall.compile_dir(root / "src", quiet=1)
        return project

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Project(root)

    def __truediv__(self, path):
        return self.root / path

    def append(self, path, text):
        with (self / path).open("a") as file:
            file.write(text)

    def replace(self, path, old, new):
        text = (self / path).read_text()
        assert old in text
        (self / path).write_text(text.replace(old, new, 1))

    def run(self, *command, fails=False, **options):
        """The command's output, once it has ended as expected."""
        with self.running(*command, **options) as process:
            output = process.communicate(timeout=_PATIENCE)[0]
        assert bool(process.returncode) == fails, output
        assert "Traceback" not in output, output
        return output

    @contextlib.contextmanager
    def running(self, *command, environment=(), stdout=subprocess.PIPE, **options):
        """In a process group of its own, of which nothing outlives the block."""
        process = subprocess.Popen(
            command,
            cwd=self.root,
            env={**os.environ, **self.environment, **dict(environment)},
            stdout=stdout,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **options,
        )
        with process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def command(self, *arguments):
        files = [TINY]
        if self.settings:
            files.append("../settings.yaml")
            (self / files[-1]).write_text(yaml.safe_dump(self.settings))
        cores = () if "--cores" in arguments else ("--cores", "1")
        return sys.executable, "-m", "snakemake", *arguments, *cores, "--configfile", *files

    def snakemake(self, *arguments, **options):
        return self.run(*self.command(*arguments), **options)

    def job(self, folder, **options):
        """Start one job as a queue would, on the orders of the last run."""
        return self.run(sys.executable, "-m", "scripts.run_job", str(folder), "1", "999", **options)

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        return self.run("git", *identity, *arguments)

    def commit(self):
        if not (self / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--message=Work")

    def dvc(self, *arguments, **options):
        return self.run(sys.executable, "-m", "dvc", *arguments, **options)

    def raw_config(self):
        full, tiny = (yaml.safe_load((self / file).read_text()) for file in ("config.yaml", TINY))
        return merged(merged(full, tiny), self.settings)

    def plan(self):
        """With the code that the tests import, which is the copy's until a story edits it."""
        with contextlib.chdir(self.root):
            config = parse_config(self.raw_config())
            plan = Plan(config, config.execution.networks_per_job or 10)
            for job in plan.jobs:
                assert job.key  # keys read files, by relative paths
        return plan

    def pending(self):
        plan = self.plan()
        with contextlib.chdir(self.root):
            return pending_jobs(plan, set(fresh_receipts(plan)))

    def pending_rules(self):
        """With the copy's own code."""
        output = self.run(sys.executable, "-c", _PRINT_PENDING, json.dumps(self.raw_config()))
        return set(output.split())

    def folder(self, rule):
        """Of the rule's first job, relative to the root."""
        plan = self.plan()
        return next(plan.folder(job) for job in plan.jobs if job.rule == rule)

    def receipts(self):
        """When each was written, by folder."""
        files = self.root.glob(f"[dr]*/**/{RECEIPT}")
        return {file.parent.relative_to(self.root): file.stat().st_mtime_ns for file in files}

    def made_since(self, receipts):
        """The rules and reports that really worked, rather than finding their work done."""
        made = (folder for folder, _ in self.receipts().items() - receipts.items())
        return {folder.parts[2] for folder in made}

    def tables(self):
        files = self.root.glob("results/*/*/*.csv")
        return {file.relative_to(self.root): file.read_text() for file in files}
