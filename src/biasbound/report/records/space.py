"""The law of a space that the config lists."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SpaceLaw:
    law: dict[str, Any]  # as `laws.stored` writes it
    seed: int

    @property
    def losses(self) -> list[float]:
        """Empty for an exact law."""
        return self.law.get("losses", [])

    @property
    def is_in_order(self) -> bool:
        """Whether loss i is that of hypothesis i. A plain fit keeps its losses sorted."""
        return self.law.get("law") == "trained"
