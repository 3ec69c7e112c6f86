"""What a stage is given: its settings, its inputs, a folder to write in and a device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from biasbound.support.records import RECORD, RecordReader, write_record


@dataclass(frozen=True)
class JobContext(RecordReader):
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

    def write(self, content: Any) -> None:
        """The job's result, a dataclass or a mapping. Timings belong to the receipt, not here."""
        write_record(self.folder / RECORD, self.rule, content)
