"""What a stage is given: its settings, its inputs, a folder to write in and a device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasbound.support.records import RECORD, Record, read_record, write_record


@dataclass(frozen=True)
class JobContext:
    """After an interrupted attempt on the same inputs, `folder` still holds what that wrote."""

    rule: str
    folder: Path
    settings: Mapping[str, Any]
    inputs: Mapping[str, Path] = field(default_factory=dict)  # folders, by label
    device: str = "cpu"  # "cpu", "cuda" or "auto": pass it to the library as it is
    threads: int = 1
    memory_mb: int | None = None
    hints: Mapping[str, Any] = field(default_factory=dict)
    part: range | None = None
    other_parts: tuple[Path, ...] = ()  # folders of the same work, divided in another way

    def record(self, label: str) -> Record:
        return read_record(self.inputs[label] / RECORD)

    def records(self, group: str) -> dict[str, Record]:
        """The records of the inputs labelled "`group`/NAME", by NAME, in the plan's order."""
        prefix = f"{group}/"
        labels = (label for label in self.inputs if label.startswith(prefix))
        return {label.removeprefix(prefix): self.record(label) for label in labels}

    def write(self, content: Mapping[str, Any]) -> None:
        """The job's result. Keep it small, and free of timings, which belong to the receipt."""
        write_record(self.folder / RECORD, self.rule, content)
