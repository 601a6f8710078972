"""What `opcheck.check` gives."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Checked:
    """What `check` tried. The two tables count calls by their reason."""

    name: str
    right: int = 0
    refused: dict[str, int] = field(default_factory=dict)  # by the function, on purpose
    unjudged: dict[str, int] = field(default_factory=dict)  # the reference does not take them, or limits are too wide

    def __repr__(self) -> str:
        refused, unjudged = sum(self.refused.values()), sum(self.unjudged.values())
        lines = [f"{self.name}: {self.right} calls are right, {refused} refused, {unjudged} not judged"]
        for word, reasons in (("refused", self.refused), ("not judged", self.unjudged)):
            lines += [f"  {count} {word}: {reason}" for reason, count in reasons.items()]
        return "\n".join(lines)
