"""Gating weights and the expected accuracy, from meta-features that need no target label."""

import numpy as np
from scipy.special import expit, logit, xlogy

from skuda._constants import (
    CLUSTER_ROWS,
    FITTED_CLASSES,
    GAUSSIANS_LEAD,
    LEAD_WEIGHT,
    LEAST_CLASS_MOVE,
    MOVE_GRACE,
    MOVE_SLOPE,
    RIGID_BEND,
    RIGID_SHARE,
    SURE_SLOPE,
    VETO_EXCUSE,
    VETO_GRACE,
    VETO_SLOPE,
)
from skuda._features.arrays import normalised, softmax, squared_lengths
from skuda._features.samples import Labelled
from skuda._inference.experts import gating_weights as fitted
from skuda._inference.experts.gaussians import discriminant_axes, project
from skuda._inference.experts.posteriors import EXPERTS
from skuda._inference.target import Target


def meta_features_of(target: Target, experts: np.ndarray, mixture: np.ndarray) -> dict[str, float]:
    unadapted, clusters = experts[[0, EXPERTS.index("clusters")]].argmax(axis=2)
    found, graph, prior = target.summary.cross_validation, target.graph, target.view.prior
    n_classes, width = target.view.means.shape
    return {
        "clustered": found.clustered,
        "confidence_lost": _confidence_lost(target),
        "agreement_gained": graph.agreement(clusters) - graph.agreement(unadapted),
        "mixture_agreement": float(np.mean(mixture.argmax(axis=1) == clusters)),
        "prior_changed": float(abs(target.unadapted.mean(axis=0) - prior).sum() / 2),
        "source_skew": float(xlogy(prior, prior * n_classes).sum()),
        "log_classes": float(np.log(min(n_classes, FITTED_CLASSES))),
        "many_classes": float(np.log(max(n_classes / FITTED_CLASSES, 1))),
        "log_clusters": float(np.log(n_classes)) * found.separability,
        "log_columns": float(np.log(width)),
        "log_shift": float(np.log(target.shift.size + 3e-3)),
    }


def _confidence_lost(target: Target) -> float:
    return target.summary.confidence - float(target.unadapted.max(axis=1).mean())


def misfits_of(target: Target, experts: np.ndarray) -> np.ndarray:
    """Return, by expert, three ways in which it explains the target worse than the source model.

    It may need the classes to have moved further, as when it cuts one class into several. It may
    give neighbours different classes more often. And it may need the classes to have moved apart,
    where a drifting sensor would move them as one. The moves are logarithms of ratios.
    """
    Z, source, found = target.Z, target.space[1], []
    variance = np.trace(source.covariance) + 1e-9
    for classes in experts.argmax(axis=2):
        prior, moves = _class_moves(Z, source.means, classes, target.counts)
        sizes = [prior @ squared_lengths(moves - common) for common in (0, prior @ moves)]
        beyond_chance = (np.array(sizes) / variance - len(prior) / len(Z)).clip(min=0)
        move, bend = np.log(beyond_chance + LEAST_CLASS_MOVE)
        found.append([move, -target.graph.consistency(classes), bend])
    return (np.array(found) - found[0]).clip(min=(0, 0, -np.inf))


def vetoes(target: Target, misfits: np.ndarray) -> np.ndarray:
    """Return the log weight that each expert loses, whatever the fitted weights say.

    It loses for having fallen behind in cross-validation, less so where the source model has lost
    confidence on the target, and for needing a far larger move than the source model does. Those
    that find the classes in the target's own rows lose where these are few. A
    user's classifier loses for staying sure where the built-in model does not, as a linear one does
    far from its rows.
    """
    confidence_lost, found = _confidence_lost(target), target.summary.cross_validation
    allowed = VETO_GRACE + VETO_EXCUSE * max(confidence_lost, 0)
    behind = -np.array([0, 0, found.recentred, found.gaussians, found.clusters, found.clusters])
    too_far = (misfits[:, 0] - MOVE_GRACE).clip(min=0)
    lost = VETO_SLOPE * (behind - allowed).clip(min=0) + MOVE_SLOPE * too_far
    lost[EXPERTS.index("gaussians") :] += np.log1p(CLUSTER_ROWS / len(target.rows))
    if target.user_proba is not None:
        built_in_lost = target.summary.built_in[1] - float(target.built_in.max(axis=1).mean())
        lost[:2] += SURE_SLOPE * max(built_in_lost - confidence_lost - VETO_GRACE, 0)
    return lost


def gaussians_bonus(target: Target, experts: np.ndarray) -> np.ndarray:
    """Return the log weight that the Gaussians gain where the evidence singles them out.

    They may find several classes moved as one, which a wrong answer hardly would, or neighbours may
    agree with them alone. Both are too rare in real data for the fitted weights to learn.
    """
    source, chosen = target.space[1], np.array(EXPERTS) == "gaussians"
    rows, means = project(target.Z, source.means, discriminant_axes(source))
    bends = []
    for proba in (experts[0], *experts[chosen]):
        prior, moves = _class_moves(rows, means, proba.argmax(axis=1), target.counts)
        bends.append(prior @ squared_lengths(moves - prior @ moves) / rows.shape[1])
    clearly = prior.max() < RIGID_SHARE and bends[0] > 2 * bends[1] + RIGID_BEND[0] / 2
    rigid = clearly * np.interp(bends[1], RIGID_BEND, (1, 0))
    kappas = np.array([target.graph.agreement(classes) for classes in experts.argmax(axis=2)])
    lead = np.interp(kappas[chosen] - kappas[~chosen].max(), GAUSSIANS_LEAD, (0, 1)).item()
    return LEAD_WEIGHT * target.summary.cross_validation.separability * max(rigid, lead) * chosen


def _class_moves(
    Z: np.ndarray, source_means: np.ndarray, classes: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of each class that has rows, and how its mean has moved."""
    present, codes = np.unique(classes, return_inverse=True)
    rows = Labelled(np.arange(len(Z)), codes, counts)
    return rows.prior, rows.class_means(Z) - source_means[present]


def gate(meta_features: dict[str, float], misfits: np.ndarray, lost: np.ndarray) -> np.ndarray:
    scores = fitted.BASE - misfits @ fitted.MISFIT_COSTS - lost
    for name, slopes in fitted.SLOPES.items():
        scores += np.interp(meta_features[name], fitted.RANGES[name], (-1, 1)) * np.array(slopes)
    return softmax(scores).astype(np.float32)


def accuracy_features(experts: np.ndarray, proba: np.ndarray, source_accuracy: float) -> np.ndarray:
    """Return 1, then log-odds: the confidence, the experts' agreement, the source's accuracy."""
    agreement = np.mean(experts.argmax(axis=2) == proba.argmax(axis=1))
    # Squared, as a mean of experts is blurred even where they agree on the class.
    rates = np.array([normalised(proba**2).max(axis=1).mean(), agreement, source_accuracy])
    return np.r_[1, logit(0.01 + 0.98 * rates)]


def expected_accuracy(experts: np.ndarray, proba: np.ndarray, source_accuracy: float) -> float:
    return float(expit(accuracy_features(experts, proba, source_accuracy) @ fitted.ACCURACY))
