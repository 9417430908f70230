"""What the neural methods share: a source stage, their own stage, and the final adjustment."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from skuda import _parameters as rules
from skuda._base import BaseAdapter, Task
from skuda._numerics.calibration import calibrate
from skuda._numerics.label_shift import label_shares, shares_of
from skuda._numerics.predictor import Predictor, to_plain
from skuda._torch.layers import Linear
from skuda._torch.loop import train
from skuda._torch.network import Encoder, Network, log_shares
from skuda._torch.stages import NetworkStage, SourceStage
from skuda._torch.structure_start import MovedSource, WithStructure


class NeuralAdapter(BaseAdapter):
    """A subclass supplies its adversarial stage. A baseline fixes what it has no parameter for."""

    _rules: ClassVar = BaseAdapter._rules | {
        "init": rules.one_of("structure", "source"),
        "predict_for": rules.one_of("accuracy", "mean_recall"),
        "hidden_size": rules.COUNT.or_else("auto"),
        "dropout": rules.FRACTION,
        "weight_decay": rules.NON_NEGATIVE,
        "batch_size": rules.COUNT,
        "source_steps": rules.COUNT.or_else("auto"),
        "source_learning_rate": rules.POSITIVE,
        "n_steps": rules.COUNT_OR_ZERO.or_else("auto"),
        "learning_rate": rules.POSITIVE,
        "refresh_every": rules.COUNT,
        "callback": rules.FUNCTION.or_else(None),
        "verbose": rules.FLAG,
    }

    init: str = "source"
    predict_for: str = "accuracy"
    hidden_size: int | str
    dropout: float
    weight_decay: float
    batch_size: int
    source_steps: int | str
    source_learning_rate: float
    n_steps: int | str
    learning_rate: float
    refresh_every: int = 20
    callback: Any
    verbose: bool

    def _adversarial_stage(self, network: Network, task: Task) -> NetworkStage:
        raise NotImplementedError

    def _adapt(self, task: Task) -> tuple[Predictor, Tensor | None]:
        data, generator = task.data, task.generator
        growth = max(1, task.n_outputs / 40) ** 0.5  # many classes need more units and steps
        width = _auto(self.hidden_size, 128 * growth)
        network = Network(
            Encoder(data.Zs, width, self.dropout, generator),
            Linear(width, task.n_outputs, generator),
            shares=self._starting_shares(task),
        )
        stage: NetworkStage = SourceStage(network, data, self.batch_size, generator)
        moved = None
        if self.init == "structure" and task.structure is not None:
            moved = MovedSource(stage, task.structure)
        n_steps = _auto(self.source_steps, 150 * growth)
        self._train(stage, moved, n_steps, self.source_learning_rate, task)

        n_steps = _auto(self.n_steps, 60 if moved else 300)
        if task.structure is not None and n_steps > 0:
            stage = self._adversarial_stage(network, task)
            self._train(stage, moved, n_steps, self.learning_rate, task)
        return self._finish(network, task), _count_classes(stage)

    def _starting_shares(self, task: Task) -> Tensor:
        if task.known_shares is not None:
            return task.known_shares
        if self.init == "structure" and task.structure is not None:
            return shares_of(task.structure.proba, 0.1)
        n_unknown = task.n_outputs - task.data.n_classes
        return torch.nn.functional.pad(task.data.source_shares, (0, n_unknown))

    def _train(
        self,
        stage: NetworkStage,
        moved: MovedSource | None,
        n_steps: int,
        learning_rate: float,
        task: Task,
    ) -> None:
        network, done = stage.network, self.history_[-1]["step"] if self.history_ else 0
        trained = stage if moved is None else WithStructure(stage, moved)
        for record in train(
            trained, n_steps, learning_rate, self.weight_decay, self.refresh_every, self.verbose
        ):
            record["step"] += done
            if stage.name == "adversarial":
                record["target_prior"] = self._as_prior(network.shares)
            self.history_.append(record)
            if self.callback is not None:
                self._predictor = to_plain(self._finish(network, task))
                if (score := self.callback(self)) is not None:
                    record["score"] = np.asarray(score).tolist()

    def _finish(self, network: Network, task: Task) -> Predictor:
        """Add the class shares to the logits, and calibrate them."""
        shares = network.shares
        if self.predict_for == "mean_recall":
            # Equal for all classes with more than a few rows, and near zero for absent ones.
            shares = shares / (shares + 1 / max(len(task.data.Zt), 100))
        predictor = network.export().adjusted(log_shares(shares))
        if self.init == "source" or task.structure is None:
            return predictor
        return calibrate(predictor, task.data.Zt, task.structure)


def _auto(value: int | str, usual: float) -> int:
    return round(usual) if value == "auto" else int(value)


@torch.no_grad()
def _count_classes(stage: NetworkStage) -> Tensor | None:
    """Estimate the target's shares. Counts, unlike mean probabilities, are not blurred by doubt."""
    if len(stage.data.Zt) == 0:
        return None
    labels = [stage.target_proba(part).argmax(1) for part in stage.data.Zt.split(4096)]
    return label_shares(torch.cat(labels), stage.n_outputs)
