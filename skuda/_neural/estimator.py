"""What the neural estimators share. Only their training imports torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np

from skuda._constants import TARGET_ROWS
from skuda._core import parameters as rules
from skuda._core.base import BaseAdapter
from skuda._core.distillation import calibrated, distil
from skuda._core.task import Task
from skuda._features.arrays import to_host
from skuda._features.samples import Labelled
from skuda._model.model import Model
from skuda._model.parts import Network
from skuda._neural.schedule import Schedule

if TYPE_CHECKING:
    from skuda._neural.stages import NetworkStage, Players


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters[Estimator](cls: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` that scikit-learn expects, from this class's fields and its parents'."""
    return dataclass(cls, kw_only=True, repr=False, eq=False)


@parameters
class NeuralAdapter(BaseAdapter):
    """A network trained on the source."""

    source_steps: int | str = "auto"
    source_learning_rate: float = 1e-2
    hidden_size: int | tuple[int, ...] | str = "auto"
    dropout: float = 0.5
    weight_decay: float = 3e-3
    batch_size: int = 128
    callback: Callable[[Any], float | None] | None = None
    verbose: bool = False
    n_components: int | str | None = "auto"
    scale: bool = True
    device: Any = "auto"
    random_state: Any = None

    _rules: ClassVar = BaseAdapter._rules | {
        "init": rules.one_of("structure", "source"),
        "hidden_size": rules.either(rules.COUNT, rules.WIDTHS).or_else("auto"),
        "dropout": rules.FRACTION,
        "weight_decay": rules.NON_NEGATIVE,
        "batch_size": rules.COUNT,
        "source_steps": rules.COUNT.or_else("auto"),
        "source_learning_rate": rules.POSITIVE,
        "n_steps": rules.COUNT_OR_ZERO.or_else("auto"),
        "learning_rate": rules.POSITIVE,
        "refresh_every": rules.COUNT,
        "callback": rules.FUNCTION.or_else(None),
    }

    _trains_network = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if (
            rules.settings_of(self, rules.Options).unknown_label is not None
            and not self._follows_inference()
        ):
            raise ValueError("unknown_label needs init='structure', which finds the unknown rows.")

    def _adversarial_stage(self, players: Players) -> NetworkStage:
        raise NotImplementedError

    def _follows_inference(self) -> bool:
        return rules.settings_of(self, Schedule).init == "structure"

    def _adapt(self, task: Task) -> tuple[Model, np.ndarray | None]:
        schedule = rules.settings_of(self, Schedule)
        has_say = task.inference is not None and task.inference.source_term.weight < 1
        if schedule.is_optional and not has_say:
            return distil(task.model, task), None
        # Read no more rows than training can draw; distillation needs fewer still.
        size = schedule.batch_size * sum(schedule.steps(task.model.n_outputs))
        size = TARGET_ROWS if schedule.init == "structure" else max(size, TARGET_ROWS)
        return self._train(*task.source_rows(size), task.target_rows(size), task)

    def _train(
        self, Zs: np.ndarray, source: Labelled, Zt: np.ndarray, task: Task
    ) -> tuple[Model, np.ndarray | None]:
        import torch

        from skuda._features.precision import full_precision
        from skuda._neural.training import train_network

        schedule = rules.settings_of(self, Schedule)
        # The caller may be inside no_grad or autocast.
        precision = full_precision(task.device or torch.device("cpu"))
        with torch.inference_mode(False), torch.enable_grad(), precision:
            for record, network in train_network(
                Zs, source, Zt, task, schedule, self._adversarial_stage
            ):
                if record["stage"] == "adversarial":
                    record["target_prior"] = self._as_prior(to_host(network.prior))
                self.history_.append(record)
                if schedule.callback is not None:
                    self._model = _complete(network.export(), task, schedule)
                    if (score := schedule.callback(self)) is not None:
                        record["score"] = np.asarray(score).tolist()
            assumed_prior = to_host(network.prior) if schedule.init == "source" else None
            return _complete(network.export(), task, schedule), assumed_prior


@parameters
class AdversarialAdapter(NeuralAdapter):
    """A subclass supplies the adversarial stage that follows the source's."""

    n_steps: int | str = "auto"
    learning_rate: float = 1e-3


def _complete(network: Network, task: Task, schedule: Schedule) -> Model:
    model = replace(task.model, network=network)
    if schedule.init == "structure":
        return distil(model, task)
    return calibrated(model, task, task.known_prior)
