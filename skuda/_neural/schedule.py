"""The size of a network and of its training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

HIDDEN_SIZE = 128
SOURCE_STEPS = {"structure": 60, "source": 500}
ADVERSARIAL_STEPS = {"structure": 30, "source": 300}
USUAL_CLASSES = 40  # with more, units and steps grow as the root of the classes,
DISTILLED_CLASSES = {"units": 100, "steps": 400}  # but only up to these under distillation


@dataclass(frozen=True)
class Schedule:
    """The parameters of training, with their values for an estimator without them."""

    hidden_size: int | str | Sequence[int]
    dropout: float
    weight_decay: float
    batch_size: int
    source_steps: int | str
    source_learning_rate: float
    callback: Callable[[Any], Any] | None
    verbose: bool
    init: str = "source"
    n_steps: int | str = 0
    learning_rate: float = 0.0
    refresh_every: int = 20

    @property
    def is_optional(self) -> bool:
        """Tell whether nobody has asked for training that the predictions may not need."""
        steps = self.source_steps, self.n_steps
        return self.init == "structure" and steps == ("auto", "auto") and self.callback is None

    def widths(self, n_classes: int) -> list[int]:
        if isinstance(self.hidden_size, tuple | list):
            return list(self.hidden_size)
        return [_auto(self.hidden_size, HIDDEN_SIZE * self._growth("units", n_classes))]

    def steps(self, n_classes: int) -> tuple[int, int]:
        """Return the steps of the source stage and of the adversarial one."""
        usual = SOURCE_STEPS[self.init] * self._growth("steps", n_classes)
        return _auto(self.source_steps, usual), _auto(self.n_steps, ADVERSARIAL_STEPS[self.init])

    def _growth(self, of: str, n_classes: int) -> float:
        if self.init == "structure":
            n_classes = min(n_classes, DISTILLED_CLASSES[of])
        return max(1, n_classes / USUAL_CLASSES) ** 0.5


def _auto(value: Any, usual: float) -> int:
    return round(usual) if value == "auto" else int(value)
