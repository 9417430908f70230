"""ADDA: LADA with two players and no codes."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from skuda import _parameters as rules
from skuda._base import Task
from skuda._docstrings import with_shared_docs
from skuda._lada.training import LADAStage
from skuda._neural import NeuralAdapter
from skuda._torch.layers import reverse_gradient
from skuda._torch.network import Network


class WeightedADDAStage(LADAStage):
    """Class weights are one more player, who makes the source look like the target."""

    def __init__(self, network: Network, task: Task, batch_size: int) -> None:
        super().__init__(network, task, batch_size)
        # They hang on D, and so are trained by its loss, through a reversed gradient.
        self.log_weights = nn.Parameter(torch.zeros_like(self.source_shares))
        self.D.register_parameter("log_weights", self.log_weights)

    def source_weights(self, ys: Tensor) -> Tensor:
        # Adam moves a parameter by about its step size a step, too little for a logarithm.
        weights = (20 * reverse_gradient(self.log_weights, 1)).softmax(0)
        return (weights / (weights @ self.source_shares))[ys, None]


@with_shared_docs
class ADDAClassifier(NeuralAdapter):
    """Adversarial discriminative domain adaptation (Tzeng et al. 2017).

    Parameters
    ----------
    reweight : bool, default=False
        Learn a weight per source class in the discriminator's loss (Chen et al. 2018).
    $adversarial
    $network
    $common

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from skuda.baselines import ADDAClassifier
    >>> from skuda.datasets import make_shifted_features
    >>> Xs, ys, Xt, yt = make_shifted_features(random_state=0)
    >>> ADDAClassifier(reweight=True, random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.6
    True
    """

    __module__ = "skuda.baselines"
    _rules: ClassVar = NeuralAdapter._rules | {"reweight": rules.FLAG}
    reweight: bool

    def __init__(
        self,
        *,
        reweight: bool = False,
        n_steps: int | str = "auto",
        learning_rate: float = 1e-3,
        source_steps: int | str = "auto",
        source_learning_rate: float = 1e-2,
        hidden_size: int | str = "auto",
        dropout: float = 0.5,
        weight_decay: float = 3e-3,
        batch_size: int = 128,
        callback: Callable[[Any], float | None] | None = None,
        verbose: bool = False,
        n_components: int | str | None = "auto",
        scale: bool = True,
        device: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _adversarial_stage(self, network: Network, task: Task) -> LADAStage:
        return (WeightedADDAStage if self.reweight else LADAStage)(network, task, self.batch_size)
