"""The public optimal-transport estimator."""

from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor
from torch.nn import functional as F

from skuda import _parameters as rules
from skuda._base import BaseAdapter, Task
from skuda._docstrings import with_shared_docs
from skuda._numerics.calibration import calibrate
from skuda._numerics.inputs import Inputs
from skuda._numerics.linalg import class_means, subsample
from skuda._numerics.logistic import fit_logistic
from skuda._numerics.predictor import Predictor
from skuda._transport.plans import carry_labels, domain_offset, scaled_cost, transport_plan


@with_shared_docs
class OTClassifier(BaseAdapter):
    """Carry the source's labels along an optimal transport plan, then fit a classifier to them.

    Parameters
    ----------
    solver : {"unbalanced", "sinkhorn", "class_regularized", "exact"}, default="unbalanced"
        Only "unbalanced" lets the class shares change; the others force the source's on the
        target. "class_regularized" is the method of Courty et al. (2017).
    reg : float, default=0.02
        The entropic regularisation, relative to the median cost. Unused by "exact".
    reg_source : float, default=0.002
        For "unbalanced": how firmly the plan keeps to the source's masses.
    reg_class : float, default=0.1
        For "class_regularized": the penalty on mixing classes in a target row.
    classifier : scikit-learn classifier, default=None
        Fitted to the compressed target and its carried labels. None is a logistic regression.
    n_anchors : int, default=4000
        The plan is solved between random samples of about this many rows of each domain.
    $common

    Attributes
    ----------
    classifier_ : scikit-learn classifier or None
        The fitted clone of `classifier`.
    $attributes

    Examples
    --------
    >>> from skuda import OTClassifier
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> OTClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.7
    True
    """

    __module__ = "skuda"
    _rules: ClassVar = BaseAdapter._rules | {
        "solver": rules.one_of("unbalanced", "sinkhorn", "class_regularized", "exact"),
        "reg": rules.POSITIVE,
        "reg_source": rules.POSITIVE,
        "reg_class": rules.NON_NEGATIVE,
        "classifier": rules.CLASSIFIER.or_else(None),
        "n_anchors": rules.COUNT,
    }

    solver: str
    reg: float
    reg_source: float
    reg_class: float
    classifier: Any
    n_anchors: int

    def __init__(
        self,
        *,
        solver: str = "unbalanced",
        reg: float = 0.02,
        reg_source: float = 0.002,
        reg_class: float = 0.1,
        classifier: Any = None,
        n_anchors: int = 4000,
        n_components: int | str | None = "auto",
        scale: bool = True,
        device: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _adapt(self, task: Task) -> tuple[Predictor, Tensor | None]:
        target_rows = subsample(len(task.data.Zt), self.n_anchors, task.generator)
        data = task.data.sample(self.n_anchors, target_rows, task.generator)
        if task.structure is None:
            return self._fit_classifier(data.Zs, data.ys, data.weights, task), None

        means = class_means(data.Zs, data.ys, data.n_classes, data.weights)
        # A plan with both marginals fixed is blind to an offset anyway.
        offset = domain_offset(data.Zt, means) if self.solver == "unbalanced" else 0
        mass = data.weights.cpu().double().numpy()
        plan = transport_plan(
            scaled_cost(data.Zs, data.Zt - offset),
            mass / mass.sum(),
            data.ys.cpu().numpy(),
            solver=self.solver,
            reg=self.reg,
            reg_class=self.reg_class,
            reg_source=self.reg_source,
        )
        carried = carry_labels(plan, data.ys, data.n_classes).argmax(1)
        # Each class's source mean joins in, so that a class that no row received is still known.
        classes = torch.arange(data.n_classes, device=means.device)
        Z, labels = torch.cat([data.Zt, means]), torch.cat([carried, classes])
        predictor = self._fit_classifier(Z, labels, torch.ones_like(Z[:, 0]), task)
        if self.classifier is None:
            predictor = calibrate(predictor, task.data.Zt, task.structure)
        return predictor, None

    def _fit_classifier(self, Z: Tensor, labels: Tensor, weights: Tensor, task: Task) -> Predictor:
        self.classifier_ = None
        if self.classifier is None:
            return Predictor(fit_logistic(Z, labels, task.n_outputs, weights, C=3))
        self.classifier_ = clone(self.classifier)
        if self.classifier_.get_params().get("random_state", 0) is None:
            self.classifier_.set_params(random_state=task.generator.initial_seed())
        relative = (weights / weights.mean()).cpu().numpy()
        extra = {} if np.allclose(relative, 1) else {"sample_weight": relative}
        self.classifier_.fit(Z.cpu().numpy(), labels.cpu().numpy(), **extra)
        return Predictor(None)

    def _proba(self, Z: Tensor) -> Tensor:
        if self.classifier_ is None:
            return super()._proba(Z)
        if hasattr(self.classifier_, "predict_proba"):
            proba = torch.tensor(self.classifier_.predict_proba(Z.cpu().numpy()))
        else:
            labels = torch.tensor(self.classifier_.predict(Z.cpu().numpy()))
            proba = F.one_hot(labels, len(self._columns))
        return proba.float().to(Z.device)

    def _bytes_needed(self, inputs: Inputs) -> int:
        n_source, n_target = (min(n, self.n_anchors) for n in (len(inputs.rows), inputs.n_target))
        return super()._bytes_needed(inputs) + 6 * 8 * n_source * n_target
