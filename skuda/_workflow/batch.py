"""Find the skuda estimator in a fitted model, and read a new batch as that estimator sees it."""

from typing import Any

import numpy as np

from skuda._core.base import BaseAdapter
from skuda._features.frames import in_order
from skuda._features.threads import own_threads
from skuda._inference.labels.active import were_suggested
from skuda._inference.target import Target
from skuda._workflow.labels import AMBIGUOUS_KEYS, could_mean_the_index, read_labels
from skuda.model_selection._fitting import steps_of, transform_for_last_step


def estimator_in(model: Any, verb: str, must_adapt: bool) -> BaseAdapter:
    last = (steps_of(model) or [model])[-1]
    if not isinstance(last, BaseAdapter):
        raise ValueError(
            f"{verb} needs a fitted skuda estimator, or a fitted pipeline or search that ends in "
            f"one; got a {type(last).__name__}. Wrap your own classifier in AdaptedClassifier."
        )
    last._require_fit()
    if must_adapt and not last._follows_inference():
        raise ValueError(
            f"{verb} works through the target's inference, which this {type(last).__name__} does "
            "not follow. Use AdaptedClassifier, or LADAClassifier or ImplicitAlignmentDANN with "
            "init='structure'."
        )
    if last._summary is None:
        raise ValueError(
            f"{verb} needs a summary of the source, which a model saved in format 1 lacks. Fit it "
            "again, as clone(model).fit(Xs, ys), and save that."
        )
    return last


def for_last_step(model: Any, X: Any) -> Any:
    """Match a frame's columns by name, and pass it through the earlier steps."""
    steps = steps_of(model)
    X = transform_for_last_step(model, in_order(X, getattr(steps[0], "feature_names_in_", None)))
    return steps[-1]._in_order(X)


def read_batch(model: Any, estimator: BaseAdapter, Xt: Any, yt: Any) -> Target:
    if Xt is None:
        raise ValueError("Xt is missing. Pass the target's rows, as you would to predict.")
    X, user_proba = estimator._read(for_last_step(model, Xt), "Xt")
    index = getattr(Xt, "index", None)
    rows, labels = read_labels(yt, X.shape[0], estimator.classes_, index)
    X = estimator._checked(X, "Xt")
    source, summary = estimator._model.source, estimator._summary
    assert source is not None
    assert summary is not None
    with own_threads():  # only now, as the user's own steps may want BLAS's threads
        if could_mean_the_index(yt, index):
            plain = estimator._explain(Target(X, source, summary, user_proba))
            if not were_suggested(estimator._infer(plain), np.array(list(yt))):
                raise ValueError(AMBIGUOUS_KEYS)
        return Target(X, source, summary, user_proba, rows, labels)
