"""Correlation alignment."""

from dataclasses import replace

import torch
from torch import Tensor

from skuda._base import Task
from skuda._docstrings import with_shared_docs
from skuda._numerics.linalg import covariance_power
from skuda._numerics.predictor import Predictor
from skuda.baselines._source_only import SourceOnlyClassifier


@with_shared_docs
class CORALClassifier(SourceOnlyClassifier):
    """Give the source the target's mean and covariance, then train on it (Sun et al. 2016).

    Parameters
    ----------
    $network
    $common

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from skuda.baselines import CORALClassifier
    >>> from skuda.datasets import make_shifted_features
    >>> Xs, ys, Xt, yt = make_shifted_features(random_state=0)
    >>> CORALClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.6
    True
    """

    __module__ = "skuda.baselines"
    _needs_target = True

    def _adapt(self, task: Task) -> tuple[Predictor, Tensor | None]:
        if task.structure is None:
            return super()._adapt(task)
        data = task.data
        recolor, offset = coral_map(data.Zs, data.weights, data.Zt)
        recolored = replace(data, Zs=torch.addmm(offset, data.Zs, recolor))
        predictor, shares = super()._adapt(replace(task, data=recolored))
        assert predictor.source_encoder is not None
        weight, bias = predictor.source_encoder
        return replace(
            predictor, source_encoder=(weight @ recolor.T, bias + weight @ offset)
        ), shares


def coral_map(Zs: Tensor, weights: Tensor, Zt: Tensor) -> tuple[Tensor, Tensor]:
    """Return A and b such that Zs A + b has the target's moments.

    The paper adds the identity to the covariance of standardised features: the mean variance.
    """
    source = torch.atleast_2d(torch.cov(Zs.T, correction=0, aweights=weights))
    target = torch.atleast_2d(torch.cov(Zt.T, correction=0))
    recolor = covariance_power(source, -0.5, shrinkage=1) @ covariance_power(
        target, 0.5, shrinkage=1
    )
    return recolor, Zt.mean(0) - (weights / weights.sum()) @ Zs @ recolor
