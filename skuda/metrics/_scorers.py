"""Scorers for `scoring=` that judge a model on the target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import check_consistent_length

from skuda._features.arrays import to_host
from skuda.model_selection._fitting import steps_of


def target_scorer(estimator: Any, X: Any = None, y: Any = None) -> float:
    """Score a fitted model on its target, without labels.

    The score is the accuracy that the default inference expects of the model's predictions. That
    reference ignores the model's own parameters, given class shares and classifier.

    Parameters
    ----------
    estimator : estimator
        A fitted skuda estimator, or a pipeline or search that ends in one.
    X, y : ignored
        The source rows that a search passes.

    Returns
    -------
    float
        From 0 to 1; higher is better.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skuda import OTClassifier
    >>> from skuda.datasets import load_shifted_digits
    >>> from skuda.metrics import target_scorer
    >>> from skuda.model_selection import NoSplit
    >>> Xs, ys, Xt, _ = load_shifted_digits()
    >>> model, grid = OTClassifier(random_state=0), {"reg": [0.03, 30]}
    >>> search = GridSearchCV(model, grid, scoring=target_scorer, cv=NoSplit())
    >>> search.fit(Xs, ys, Xt=Xt).best_params_
    {'reg': 0.03}
    """
    estimator = (steps_of(estimator) or [estimator])[-1]
    score = getattr(estimator, "target_agreement_", np.nan)
    if np.isnan(score):
        raise ValueError(
            f"target_scorer needs a skuda estimator that was fitted with Xt; this "
            f"{type(estimator).__name__} was not. Pass Xt to the search's fit."
        )
    return score


@dataclass(frozen=True, repr=False)
class _LabelledTargetScorer:
    X: Any
    y: Any
    scorer: Callable[..., float]

    def __call__(self, estimator: Any, X: Any = None, y: Any = None) -> float:
        return self.scorer(estimator, self.X, self.y)


def make_labelled_target_scorer(
    X: Any, y: Any, scoring: str | Callable[..., float] = "accuracy"
) -> Callable[..., float]:
    """Make a scorer from a small labelled sample of the target.

    The labels choose among fitted models and never reach a fit. The winner's score on them is
    optimistic, as any score that was used to choose is.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        Target rows, as the searched estimator or pipeline takes them.
    y : array-like of shape (n_rows,)
        Their labels.
    scoring : str or callable, default="accuracy"
        Any scikit-learn scorer or its name.

    Returns
    -------
    callable
        A scorer for ``scoring=``.

    Examples
    --------
    >>> from skuda import OTClassifier
    >>> from skuda.datasets import load_shifted_digits
    >>> from skuda.metrics import make_labelled_target_scorer
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> scorer = make_labelled_target_scorer(Xt[:50], yt[:50])
    >>> scorer(OTClassifier(random_state=0).fit(Xs, ys, Xt)) > 0.5
    True
    """
    check_consistent_length(X, y)
    return _LabelledTargetScorer(X, to_host(y), get_scorer(scoring))
