"""What a case has cost so far."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any


@dataclass
class Costs:
    """Each field is a column of results.csv, apart from the two flags. None is an empty cell."""

    learn_seconds: float | None = None
    external_seconds: float | None = None
    encode_seconds: float | None = None
    transfer_seconds: float | None = None
    iterations_run: int | None = None
    n_atoms: int | None = None
    n_parameters: int | None = None
    peak_mb: float | None = None
    coder: str | None = None
    stopped_learning: bool = False
    """Whether the budget stopped the learner."""
    stopped_external: bool = False
    """Whether it stopped the external half of a composite."""

    def add(self, other: Costs) -> None:
        """Count more work. Times, iterations and sizes add up, and memory has its peak."""
        for name, value in asdict(other).items():
            if value is not None:
                so_far = getattr(self, name) or 0
                is_peak = name == "peak_mb" or isinstance(value, bool)
                setattr(self, name, max(value, so_far) if is_peak else so_far + value)

    def columns(self) -> dict[str, Any]:
        found = {name: value for name, value in asdict(self).items() if value is not None}
        stopped = [part for part in ("learning", "external") if found.pop(f"stopped_{part}")]
        if self.learn_seconds is None:
            return found
        return found | {"stopped_by_budget": bool(stopped), "stopped": " and ".join(stopped)}
