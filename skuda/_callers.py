"""Read from the call stack what scikit-learn's meta-estimators were given.

scikit-learn has no public way to ask, so the names of its local variables are used here, and
only here. The test of arrangements fails if a release renames one.
"""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

Params = dict[str, Any]


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield the frame, then its caller, and so on."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def estimator_being_fitted(frame: FrameType) -> Any:
    """Return the estimator whose fitting method the frame runs, or None."""
    if "fit" not in frame.f_code.co_name or frame.f_code.co_varnames[:1] != ("self",):
        return None
    owner = frame.f_locals.get("self")
    return owner if isinstance(owner, BaseEstimator) else None


def fit_params(frame: FrameType) -> Params:
    """Return the extra arguments of a `fit`, or the `params` of a `cross_validate`."""
    names, _, keywords, local = inspect.getargvalues(frame)
    params = local.get(keywords or "params")
    named = {"Xt": local.get("Xt")} if "Xt" in names else {}
    return named | (params if isinstance(params, dict) else {})


def runs_in_workers(frame: FrameType) -> bool:
    """Tell whether the frame hands fits to other threads or processes."""
    owner = estimator_being_fitted(frame)
    if owner is not None:
        return effective_n_jobs(getattr(owner, "n_jobs", 1)) > 1
    if _module(frame).startswith("sklearn.model_selection."):
        return effective_n_jobs(frame.f_locals.get("n_jobs", 1)) > 1
    return False


def running_step(pipeline: Pipeline, frame: FrameType) -> tuple[int, Params | None]:
    """Return the position of the step being fitted and its untransformed fit parameters.

    The parameters are None for a subclass that fits its steps in a way of its own.
    """
    position = frame.f_locals.get("step_idx", len(pipeline.steps) - 1)
    if "routed_params" not in frame.f_locals:
        return position, None
    by_method = frame.f_locals["routed_params"][pipeline.steps[position][0]]
    return position, {key: value for params in by_method.values() for key, value in params.items()}


def fold_params(frame: FrameType) -> tuple[Params, Params]:
    """Return the fit parameters that the frame passes on, and the same before any slicing."""
    if not _module(frame).startswith("sklearn."):
        return {}, {}
    local = frame.f_locals
    for name in ("fit_params_train", "fit_params_subset", "fit_params_", "fit_params"):
        if isinstance(passed := local.get(name), dict):
            break
    else:
        return {}, {}
    if frame.f_back is not None and _module(frame.f_back) == "sklearn.utils.parallel":
        # A job overwrites its parameters with their slices. The wrapper that called it still has
        # them whole, and runs in the same worker under every joblib backend.
        job = frame.f_back.f_locals
        local = (
            inspect.signature(job["self"].function).bind(*job["args"], **job["kwargs"]).arguments
        )
    elif "fit_params" not in local:  # the refit of TunedThresholdClassifierCV
        return passed, local["routed_params"].estimator.fit
    return passed, local.get("fit_params") or passed


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""
