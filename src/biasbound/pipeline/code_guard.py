"""A job imports the code as it is now, which the key that it was planned with may not describe."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from biasbound.pipeline.fingerprint import PACKAGE, PLUMBING, ModuleDigests, is_unchanged
from biasbound.support.errors import ArtifactError


@contextmanager
def only_planned_code(modules: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """Stop if one of `modules` has changed: at once, and again whenever one is imported.

    An edit to a module that is already loaded cannot reach the result, so it costs no work.
    """
    guard = _Guard({name: ModuleDigests(*digests) for name, digests in modules.items()})
    for name in modules:
        guard.find_spec(name)
    sys.meta_path.insert(0, guard)
    try:
        yield
    finally:
        sys.meta_path.remove(guard)
    if guard.error:  # the stage may have caught it and taken another path
        raise guard.error


class _Guard:
    """An import hook that finds nothing, and only looks."""

    def __init__(self, planned: Mapping[str, ModuleDigests]) -> None:
        self._planned = planned
        self.error: ArtifactError | None = None

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in self._planned:
            if not is_unchanged(name, self._planned[name]):
                self.error = ArtifactError(
                    f"{name} changed after this job was planned: run snakemake again"
                )
                raise self.error
        elif self._planned and name.startswith(f"{PACKAGE}.") and name not in PLUMBING:
            print(
                f"biasbound: warning: {name} is loaded by name, so an edit to it would rerun "
                "nothing. List it in the job's `code`.",
                file=sys.stderr,
            )
