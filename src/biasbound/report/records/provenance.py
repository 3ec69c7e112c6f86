"""What a published run keeps of its artifacts' receipts."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Made:
    commit: str | None
    date: str
    seconds: float
    device: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Artifact:
    """The parts of one piece of work have the same rule, name and key."""

    rule: str
    name: str
    key: str
    provenance: Made
    adopted: Any = None  # its history, if it was kept through a change of code


@dataclass(frozen=True)
class Artifacts:
    artifacts: list[Artifact]
