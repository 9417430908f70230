"""Fit and look inside any estimator: plain or adapting, alone, in a pipeline or in a search."""

from inspect import Parameter, signature
from typing import Any

from sklearn.pipeline import Pipeline


def steps_of(estimator: Any) -> list[Any]:
    """Flatten nested pipelines and fitted searches into the steps that data passes through."""
    if hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in steps_of(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def needs_target(step: Any) -> bool:
    """Say whether to pass Xt to `step.fit`; refuse where it would be lost or go untransformed."""
    if _names_target(step):
        return True
    parts = _parameters(step).values()
    if not any(map(_names_target, parts)):
        return False
    forwards = any(p.kind is Parameter.VAR_KEYWORD for p in signature(step.fit).parameters.values())
    hides_pipeline = any(
        isinstance(part, Pipeline) and any(map(_names_target, _parameters(part).values()))
        for part in parts
    )
    if hides_pipeline or not forwards:
        raise ValueError(
            f"estimators has a {type(step).__name__} that cannot be relied on to hand Xt to the "
            "estimator inside it. Wrap that estimator directly, in something whose fit forwards "
            "keywords, and put any preprocessing in a Pipeline around the whole."
        )
    return True


def fit_and_predict_target(estimator: Any, Xs: Any, ys: Any, Xt: Any) -> Any:
    """Fit `estimator` in place and predict `Xt`.

    A pipeline is run step by step, since its own `fit` would not transform `Xt`.
    """
    *earlier, last = steps_of(estimator)
    for step in earlier:
        target = {"Xt": Xt} if needs_target(step) else {}
        if hasattr(step, "fit_resample"):  # imbalanced-learn's samplers touch training rows only
            Xs, ys = step.fit_resample(Xs, ys, **target)
            continue
        if hasattr(step, "fit_transform"):
            Xs = step.fit_transform(Xs, ys, **target)
        else:
            Xs = step.fit(Xs, ys, **target).transform(Xs)
        Xt = step.transform(Xt)
    last.fit(Xs, ys, **({"Xt": Xt} if needs_target(last) else {}))
    return last.predict(Xt)


def transform_for_last_step(estimator: Any, X: Any) -> Any:
    for step in steps_of(estimator)[:-1]:
        if not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return X


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}


def _names_target(part: Any) -> bool:
    return hasattr(part, "fit") and "Xt" in signature(part.fit).parameters
