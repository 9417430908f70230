"""Recognise labels that are no random sample: flagged rows, confirmed cases, corrected mistakes."""

import numpy as np
from scipy.special import betaln, expit, ndtr
from scipy.stats import rankdata

from skuda import _constants as c
from skuda._inference.infer import Inference
from skuda._inference.labels.active import were_suggested


def chosen_by_outcome(inference: Inference, labelled: np.ndarray, codes: np.ndarray) -> float:
    """Return the probability that these labels, of rows in the sample, are no fair ones."""
    target, proba = inference.target, inference.calibrated
    if len(target.labelled) > c.NEARLY_ALL * target.X.shape[0]:
        return 0.0
    misled = c.MISLED * target.shift.certainty * target.summary.cross_validation.separability + 1e-4
    log_odds = np.log(c.BY_OUTCOME) + evidence_of_choice(
        proba, target.counts, labelled, codes, misled
    )
    if log_odds < -3 or were_suggested(inference, target.labelled):
        return 0.0
    return float(expit(log_odds))


def evidence_of_choice(
    proba: np.ndarray, counts: np.ndarray, labelled: np.ndarray, codes: np.ndarray, misled: float
) -> float:
    """Return the log-likelihood ratio of rows drawn among those with an outcome, to any rows.

    The outcome is the commonest class, or a mistake. `misled` is the prior odds that the
    probabilities are far off, so that fair labels may have the outcome at any rate.
    """

    def ratio(has_outcome: np.ndarray, chances: np.ndarray) -> float:
        own = chances[labelled].clip(0.01, 0.99).astype(float)
        n_with, n_without = has_outcome.sum(), (~has_outcome).sum()
        # Rows drawn among those with the outcome also lie where it is likely, by value and by rank.
        ranks = (rankdata(chances)[labelled[has_outcome]] - 0.5) / len(chances)
        by_value = np.log(own[has_outcome] / (np.average(chances, weights=counts) + 0.01))
        chosen = np.sum(np.log1p(c.NEARLY_ALL * (2 * ranks - 1)) + by_value) / 2
        chosen += n_with * np.log(c.NEARLY_ALL) + n_without * np.log(1 - c.NEARLY_ALL)
        fair = np.logaddexp(
            np.log(np.where(has_outcome, own, 1 - own)).sum(),
            np.log(misled) + betaln(n_with + 1, n_without + 1),
        )
        return float(chosen - fair)

    if (commonest := np.bincount(codes).argmax()) >= proba.shape[1]:
        return -np.inf
    is_mistake = codes != proba[labelled].argmax(axis=1)
    return max(
        ratio(codes == commonest, proba[:, commonest]), ratio(is_mistake, 1 - proba.max(axis=1))
    )


def representation(inference: Inference, labelled: np.ndarray) -> float:
    """Return the part of the target whose predicted classes have their share of the labels."""
    classes, n_classes = inference.proba.argmax(axis=1), inference.proba.shape[1]
    shares = (
        np.bincount(classes, inference.target.counts, n_classes) / inference.target.counts.sum()
    )
    counts = np.bincount(classes[labelled], minlength=n_classes)
    return float(np.minimum(shares, (counts + np.sqrt(counts + 1)) / len(labelled)).sum())


def look_random(proba: np.ndarray, labelled: np.ndarray) -> bool:
    """Tell whether the rows could be a random draw, by their confidence and their classes."""
    n_labels = len(labelled)
    ranks = (rankdata(np.c_[proba.max(axis=1), proba], axis=0)[labelled] - 0.5) / len(proba)
    sigmas = abs(ranks.mean(axis=0) - 0.5) * np.sqrt(12 * n_labels)
    p_value = 4 * min(ndtr(-sigmas[0]), len(proba.T) * ndtr(-sigmas[1:].max()))
    return bool(p_value > c.RANDOM_P_VALUE)
