"""How far to trust each expert, and their mean, from signs that need no target label."""

import numpy as np
from scipy.special import expit, logit

from skuda._constants import VETO_EXCUSE, VETO_GRACE, VETO_SLOPE
from skuda._features.arrays import softmax
from skuda._inference import trust_weights as fitted
from skuda._inference.experts import EXPERTS
from skuda._inference.target import Target


def read_signs(target: Target, experts: np.ndarray, mixture: np.ndarray) -> dict[str, float]:
    classes = dict(zip(EXPERTS, experts.argmax(axis=2), strict=True))
    by_source, by_clusters = (target.graph.agreement(classes[n]) for n in ("as_is", "clusters"))
    n_classes, width = target.view.means.shape
    return {
        "clustered": target.summary.rehearsal.clustered,
        "confidence_lost": target.summary.confidence - float(target.as_is.max(axis=1).mean()),
        "agreement_gained": by_clusters - by_source,
        "mixture_consent": float(np.mean(mixture.argmax(axis=1) == classes["clusters"])),
        "shares_changed": float(abs(target.as_is.mean(axis=0) - target.view.shares).sum() / 2),
        "log_classes": float(np.log(n_classes)),
        "log_columns": float(np.log(width)),
        "log_shift": float(np.log(target.shift.size + 3e-3)),
    }


def vetoes(target: Target, signs: dict[str, float]) -> np.ndarray:
    """Return the log weight that each expert loses for having fallen behind in rehearsal.

    It may be further behind where the source model has lost its confidence on the target.
    """
    allowed = VETO_GRACE + VETO_EXCUSE * max(signs["confidence_lost"], 0)
    found = target.summary.rehearsal
    behind = -np.array([0, 0, found.recentred, found.gaussians, found.clusters, found.clusters])
    return VETO_SLOPE * (behind - allowed).clip(min=0)


def weigh_experts(signs: dict[str, float], lost: np.ndarray) -> np.ndarray:
    scores = fitted.BASE - lost
    for name, value in signs.items():
        scores += np.interp(value, fitted.RANGES[name], (-1, 1)) * np.array(fitted.SLOPES[name])
    return softmax(scores).astype(np.float32)


def accuracy_signs(experts: np.ndarray, proba: np.ndarray, source_accuracy: float) -> np.ndarray:
    """Return 1, then log-odds: the confidence, the experts' consent, and the source's accuracy."""
    consent = np.mean(experts.argmax(axis=2) == proba.argmax(axis=1))
    rates = np.array([proba.max(axis=1).mean(), consent, source_accuracy])
    return np.r_[1, logit(0.01 + 0.98 * rates)]


def expected_accuracy(experts: np.ndarray, proba: np.ndarray, source_accuracy: float) -> float:
    return float(expit(accuracy_signs(experts, proba, source_accuracy) @ fitted.ACCURACY))
