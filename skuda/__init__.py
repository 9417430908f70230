"""Unsupervised domain adaptation under class imbalance."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skuda._adapted.estimator import AdaptedClassifier
    from skuda._neural.implicit_alignment.estimator import ImplicitAlignmentDANN
    from skuda._neural.lada.estimator import LADAClassifier
    from skuda._transport.estimator import OTClassifier
    from skuda._workflow.adapt import adapt
    from skuda._workflow.audit import Audit
    from skuda._workflow.monitor.monitor import Monitor
    from skuda._workflow.report import report
    from skuda._workflow.suggest import suggest_rows

__version__ = "0.3.0"
__all__ = [
    "AdaptedClassifier",
    "Audit",
    "ImplicitAlignmentDANN",
    "LADAClassifier",
    "Monitor",
    "OTClassifier",
    "adapt",
    "report",
    "suggest_rows",
]

# Loaded on first use, so that `import skuda` does not wait for scikit-learn.
_HOMES = {
    "AdaptedClassifier": "skuda._adapted.estimator",
    "Audit": "skuda._workflow.audit",
    "ImplicitAlignmentDANN": "skuda._neural.implicit_alignment.estimator",
    "LADAClassifier": "skuda._neural.lada.estimator",
    "Monitor": "skuda._workflow.monitor.monitor",
    "OTClassifier": "skuda._transport.estimator",
    "adapt": "skuda._workflow.adapt",
    "report": "skuda._workflow.report",
    "suggest_rows": "skuda._workflow.suggest",
}
_MODULES = ["baselines", "datasets", "metrics", "model_selection", "plot"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in _MODULES:
        return importlib.import_module(f"skuda.{name}")
    raise AttributeError(f"module 'skuda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
