"""After a refactor, write the entries by which every clone keeps its artifacts."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import yaml

from biasbound.certificates.oracles.registry import ORACLES
from biasbound.pipeline.config.bound_sweep import DATA_FREE_STAGE, TRAINING_STAGE
from biasbound.pipeline.fingerprint import PACKAGE
from biasbound.pipeline.kept import OURS, USERS, Kept, KeptKeys, Refactor, code_digest, read_kept
from biasbound.pipeline.orders import Orders
from biasbound.pipeline.task_sources import FILES_LOADER
from biasbound.support.atomic import write_text
from biasbound.support.errors import SettingError
from biasbound.tasks.registry import TASKS

_HEADER = """\
# Each entry claims that changed code gives the results of the code before, and so keeps its keys.
# A false one serves stale results: review them. See docs/reruns-and-dvc.md.
"""


def keep_keys(orders: Orders, reason: str | None, since: str, moved: str) -> Iterator[str]:
    """Yield what was done. It reads no artifact, so it also covers those that are elsewhere."""
    if not reason:
        raise SettingError('say why no result changes: --config reason="Split the solver\'s file"')
    root, kept = orders.plan.root, KeptKeys(orders.plan.root)
    commit = _git(
        root, "rev-parse", "--verify", "--short=12", "--end-of-options", f"{since}^{{commit}}"
    )
    before = {code: _before_moving(code, moved) for code in _keyed_code(orders)}
    answers = _ask_commit(root, commit.decode().strip(), list(before.values()))
    entries: dict[Path, list[Kept]] = {}
    for code, old_code in before.items():
        if old_code not in answers:
            yield f"{code} is new. If it has only moved, add --config moved=OLD=NEW."
            continue
        counts_as, first_name = answers[old_code]
        if (kept.code_key(code), kept.import_string(code)) != (counts_as, first_name):
            is_ours = code.startswith((f"{PACKAGE}.", f"{PACKAGE}:")) and OURS.is_relative_to(root)
            entry = Kept(
                code, code_digest(code), counts_as, first_name if first_name != code else None
            )
            entries.setdefault(OURS if is_ours else root / USERS, []).append(entry)
            yield f"{code} keeps its keys."
    for path, own in entries.items():
        add_refactor(path, Refactor(reason, commit.decode().strip(), own))
        yield (
            f"Review and commit {os.path.relpath(path)}. Delete the entry of any code whose "
            "results do change."
        )
    if not entries:
        yield f"No key differs from that at {since}."


def add_refactor(path: Path, refactor: Refactor) -> None:
    kept = read_kept(path)
    kept.refactors.append(refactor)
    content = asdict(kept, dict_factory=lambda items: {k: v for k, v in items if v is not None})
    write_text(
        path, _HEADER + yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=100)
    )


def _keyed_code(orders: Orders) -> list[str]:
    """All that a key can hold: also the loaders, oracles and models that this run leaves out."""
    config = orders.plan.config
    named = [
        *orders.stages,
        *(TRAINING_STAGE, DATA_FREE_STAGE),  # their rule chooses between them for each job
        *(task.loader for task in TASKS.values()),
        FILES_LOADER,
        *ORACLES.values(),
        *(model["factory"] for model in config["zoo"]["models"].values()),
        *(
            code
            for job in orders.plan.jobs
            if job.kind == "artifact"
            for code in (job.stage, *job.code)
        ),
    ]
    return list(dict.fromkeys(named))


def _before_moving(code: str, moved: str) -> str:
    """`moved` has pairs OLD=NEW: of packages, modules or whole import strings."""
    for pair in moved.replace(",", " ").split():
        old, _, new = pair.partition("=")
        if not (old and new):
            raise SettingError(f"moved: {pair!r} is not of the form OLD=NEW")
        if code == new or code.startswith((f"{new}.", f"{new}:")):
            return old + code.removeprefix(new)
    return code


def _ask_commit(root: Path, commit: str, codes: list[str]) -> dict[str, list[str]]:
    """That commit's own code says what each counted as, since the digests are its to define."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            ["tar", "-x", "-C", scratch], input=_git(root, "archive", commit), check=True
        )
        folders = [str(Path(scratch, "src")), scratch]
        asked = subprocess.run(
            [sys.executable, "-B", "-m", "biasbound.pipeline.kept", *codes],
            cwd=scratch,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            capture_output=True,
            text=True,
        )
    if asked.returncode:
        cause = asked.stderr.strip().rpartition("\n")[2]
        raise SettingError(f"the code at {commit} cannot say what its keys were: {cause}")
    return json.loads(asked.stdout)


def _git(root: Path, *arguments: str) -> bytes:
    try:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", b"").decode(errors="replace").strip() or error
        raise SettingError(
            f"keep_keys compares the code with a commit, and git says: {cause}. Without git, the "
            "target adopt keeps this folder's artifacts"
        ) from None
