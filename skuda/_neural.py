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
from skuda._torch.loop import Stage, train
from skuda._torch.network import Encoder, Network, log_shares
from skuda._torch.stages import NetworkStage, SourceStage
from skuda._torch.structure_start import MovedSource, WithStructure


class NeuralAdapter(BaseAdapter):
    """A subclass supplies its adversarial stage. A baseline fixes what it has no parameter for."""

    _rules: ClassVar = BaseAdapter._rules | {
        "init": rules.one_of("structure", "source"),
        "predict_for": rules.one_of("accuracy", "mean_recall"),
        "hidden_size": rules.COUNT,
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
    hidden_size: int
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
        network = Network(
            Encoder(data.Zs, self.hidden_size, self.dropout, generator),
            Linear(self.hidden_size, task.n_outputs, generator),
            shares=self._starting_shares(task),
        )
        stage: NetworkStage = SourceStage(network, data, self.batch_size, generator)
        moved = None
        if self.init == "structure" and task.structure is not None:
            moved = MovedSource(stage, task.structure)

        def run(stage: NetworkStage, n_steps: int, learning_rate: float) -> None:
            trained = stage if moved is None else WithStructure(stage, moved)
            self._train(trained, n_steps, learning_rate, network, task)

        run(
            stage,
            self._count(self.source_steps, 150, task),
            self.source_learning_rate,
        )
        n_steps = self._count(self.n_steps, 60 if moved else 300, task)
        if task.structure is not None and n_steps > 0:
            stage = self._adversarial_stage(network, task)
            run(stage, n_steps, self.learning_rate)
        return self._finish(network, task), _count_classes(stage)

    def _starting_shares(self, task: Task) -> Tensor:
        if task.known_shares is not None:
            return task.known_shares
        if self.init == "structure" and task.structure is not None:
            return shares_of(task.structure.proba, 0.1)
        n_unknown = task.n_outputs - task.data.n_classes
        return torch.nn.functional.pad(task.data.source_shares, (0, n_unknown))

    def _count(self, steps: int | str, usual: int, task: Task) -> int:
        """With many classes, "auto" takes enough steps to show each a few hundred rows."""
        return round(usual * max(1, task.n_outputs / 40)) if steps == "auto" else int(steps)

    def _train(
        self, stage: Stage, n_steps: int, learning_rate: float, network: Network, task: Task
    ) -> None:
        done = self.history_[-1]["step"] if self.history_ else 0
        for record in train(
            stage, n_steps, learning_rate, self.weight_decay, self.refresh_every, self.verbose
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


@torch.no_grad()
def _count_classes(stage: NetworkStage) -> Tensor | None:
    """Estimate the target's shares. Counts, unlike mean probabilities, are not blurred by doubt."""
    if len(stage.data.Zt) == 0:
        return None
    labels = [stage.target_proba(part).argmax(1) for part in stage.data.Zt.split(4096)]
    return label_shares(torch.cat(labels), stage.n_outputs)
