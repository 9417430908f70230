"""Unsupervised domain adaptation under class imbalance."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skuda._adapted.estimator import AdaptedClassifier
    from skuda._implicit_alignment.estimator import ImplicitAlignmentDANN
    from skuda._lada.estimator import LADAClassifier
    from skuda._transport.estimator import OTClassifier

__version__ = "0.1.0"
__all__ = ["AdaptedClassifier", "ImplicitAlignmentDANN", "LADAClassifier", "OTClassifier"]

# Loaded on first use, so that `import skuda` does not wait for scikit-learn.
_ESTIMATORS = {
    "AdaptedClassifier": "skuda._adapted.estimator",
    "ImplicitAlignmentDANN": "skuda._implicit_alignment.estimator",
    "LADAClassifier": "skuda._lada.estimator",
    "OTClassifier": "skuda._transport.estimator",
}
_MODULES = ["baselines", "datasets", "metrics", "model_selection", "plot"]


def __getattr__(name: str) -> Any:
    if name in _ESTIMATORS:
        return getattr(importlib.import_module(_ESTIMATORS[name]), name)
    if name in _MODULES:
        return importlib.import_module(f"skuda.{name}")
    raise AttributeError(f"module 'skuda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
