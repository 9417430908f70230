"""Adapt a fitted model to a new batch, from its summary of the source."""

import copy
import warnings
from typing import Any

from sklearn.pipeline import Pipeline

from skuda._core.base import BaseAdapter
from skuda._features.threads import own_threads
from skuda._inference.infer import Inference
from skuda._inference.target import Target
from skuda._workflow.batch import estimator_in, read_batch


def adapt(model: Any, Xt: Any, yt: Any = None) -> Any:
    """Return a copy of a fitted model, adapted to a new target and to any labels of it.

    It needs no source row. Each call starts from the model's summary of its source, and so
    forgets earlier targets and their labels.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        An :class:`AdaptedClassifier`, :class:`LADAClassifier` or :class:`ImplicitAlignmentDANN`,
        alone or as the last step. It is left as it was.
    Xt : array-like of shape (n_target, n_features)
        The target's rows, as for ``model.predict``.
    yt : mapping, Series or sequence, default=None
        A dict of labels by a row's position, a Series of them by the index of `Xt`, or one for
        each row with None or NaN where there is none. A label that the source lacks becomes a new
        class, with a warning.

    Returns
    -------
    estimator or pipeline
        Of the same kind as `model`; for a search, as its best estimator.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, adapt
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xs)
    >>> adapt(model, Xt).score(Xt, yt) > model.score(Xt, yt) + 0.2
    True
    """
    estimator = estimator_in(model, "adapt", must_adapt=True)
    estimator._check_parameters()
    target = read_batch(model, estimator, Xt, yt)
    estimator._find_label(target, can_refit=False)
    if new := estimator._copy()._set_outputs(target.labels):
        warn_of_new_classes(new)
    return ending_in(model, adapted_to(estimator, target))


def warn_of_new_classes(new: list[Any]) -> None:
    warnings.warn(f"yt has labels that the source lacks, now new classes: {new}.", stacklevel=3)


@own_threads()
def adapted_to(
    estimator: BaseAdapter, target: Target, plain: Inference | None = None
) -> BaseAdapter:
    adapted = estimator._copy()
    adapted._set_outputs(target.labels)
    adapted._fit_target(target.source, None, target, plain)
    return adapted


def ending_in(model: Any, estimator: BaseAdapter) -> Any:
    """Return a copy of the model, without its searches, that ends in the given estimator."""
    if hasattr(model, "best_estimator_"):
        return ending_in(model.best_estimator_, estimator)
    if not isinstance(model, Pipeline):
        return estimator
    *earlier, (name, last) = model.steps
    pipeline = copy.copy(model)
    pipeline.steps = [*copy.deepcopy(earlier), (name, ending_in(last, estimator))]
    return pipeline
