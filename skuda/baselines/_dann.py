"""DANN and MDD: implicit alignment's training step on batches drawn at random."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from skuda import _parameters as rules
from skuda._base import Task
from skuda._docstrings import with_shared_docs
from skuda._implicit_alignment.training import AlignmentStage
from skuda._neural import NeuralAdapter
from skuda._torch.network import Network
from skuda._torch.stages import NetworkStage


class ReversalBaseline(NeuralAdapter):
    """The parameters of the baselines that reverse a gradient."""

    _rules: ClassVar = NeuralAdapter._rules | {"adversarial_weight": rules.NON_NEGATIVE}
    _stage: ClassVar[Callable[..., NetworkStage]]
    adversarial_weight: float

    def __init__(
        self,
        *,
        adversarial_weight: float = 1.0,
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

    def _adversarial_stage(self, network: Network, task: Task) -> NetworkStage:
        stage = type(self)._stage
        return stage(network, task, self.batch_size, adversarial_weight=self.adversarial_weight)


@with_shared_docs
class DANNClassifier(ReversalBaseline):
    """A domain-adversarial neural network (Ganin et al. 2016).

    Parameters
    ----------
    $adversarial_weight
    $adversarial
    $network
    $common

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from skuda.baselines import DANNClassifier
    >>> from skuda.datasets import make_shifted_features
    >>> Xs, ys, Xt, yt = make_shifted_features(random_state=0)
    >>> DANNClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.6
    True
    """

    __module__ = "skuda.baselines"
    _stage = AlignmentStage


@with_shared_docs
class MDDClassifier(ReversalBaseline):
    """Adaptation by the margin disparity discrepancy, with a margin of 4 (Zhang et al. 2019).

    Parameters
    ----------
    $adversarial_weight
    $adversarial
    $network
    $common

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from skuda.baselines import MDDClassifier
    >>> from skuda.datasets import make_shifted_features
    >>> Xs, ys, Xt, yt = make_shifted_features(random_state=0)
    >>> MDDClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.6
    True
    """

    __module__ = "skuda.baselines"
    _stage = partial(AlignmentStage, discrepancy="mdd")
