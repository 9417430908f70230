"""Estimate a class prior from probabilities, or make probabilities meet a known one."""

import numpy as np

from skuda._constants import FEWEST_ROWS, PRIOR_FLOOR, PRIOR_PULL, PRIOR_STEPS
from skuda._features.arrays import normalised, softmax
from skuda._features.blocks import by_classes, by_rows
from skuda._model.parts import Layer, linear

RULED_OUT = -1e4  # a logit that gives a probability of zero, yet stays finite
LARGEST_RESCALING = 10  # nats


def smoothed_prior(proba: np.ndarray) -> np.ndarray:
    """Return the mean probabilities, with one more row of each class so that none is zero."""
    return normalised(proba.sum(axis=0) + 1)


def prior_by_em(
    proba: np.ndarray, source_prior: np.ndarray, counts: np.ndarray, shifted: float = 0
) -> np.ndarray:
    """Alternate between posteriors and shares (Saerens et al. 2002), near the source's shares.

    It takes a move of the features for one of the shares, so it is then held nearer.
    """
    likelihood, prior = proba / source_prior, source_prior
    held = float(np.interp(shifted, (0, 1), PRIOR_PULL)) * counts.sum()
    pull = (held + _dirichlet_weight(proba, source_prior, counts)) * source_prior
    for _ in range(PRIOR_STEPS):
        prior = normalised(prior * (counts / (likelihood @ prior) @ likelihood) + pull)
    return normalised(np.maximum(prior, PRIOR_FLOOR * source_prior))


def _dirichlet_weight(proba: np.ndarray, source_prior: np.ndarray, counts: np.ndarray) -> float:
    """Return how many rows the source's shares are worth: many, if chance explains the change.

    This is the moment estimate of a Dirichlet prior's weight. A few rows that happen to agree would
    make it far too small, so the source's shares stand in for the rows that are lacking.
    """
    weights, n_rows = normalised(counts), float(counts.sum())
    mean = weights @ proba
    binomial = np.maximum(mean * (1 - mean), source_prior * (1 - source_prior)) + 1e-12
    certain = (weights @ (proba - mean) ** 2).sum() / ((mean * (1 - mean)).sum() + 1e-12)
    dispersion = n_rows * np.mean((mean - source_prior) ** 2 / binomial) / (certain + 1e-6)
    weight = 1 + n_rows * float(certain) / max(float(dispersion) - 1, PRIOR_FLOOR)
    return max(weight, FEWEST_ROWS - n_rows)


def log_prior(prior: np.ndarray) -> np.ndarray:
    return np.log(prior, out=np.full(prior.shape, RULED_OUT, np.float32), where=prior > 0)


def bias_for_prior(
    logits: np.ndarray, prior: np.ndarray, counts: np.ndarray | None = None, steps: int = 200
) -> np.ndarray:
    """Return the bias per class that brings the mean probabilities to `shares` (Sinkhorn)."""
    prior, bias = prior.astype(np.float32), log_prior(prior > 0)
    weights = normalised(np.ones(len(logits), np.float32) if counts is None else counts)
    proba, included = _shifted_softmax(logits, bias), bias
    for _ in range(steps):
        # A step only rescales the columns, until what has underflowed could come to matter.
        if abs(bias - included).max() > LARGEST_RESCALING:
            proba, included = _shifted_softmax(logits, bias), bias
        factors = np.exp(bias - included)
        found = factors * (weights / (proba @ factors) @ proba)
        bias = bias + np.log((prior + 1e-6) / (found + 1e-6))
        if abs(found - prior).max() < 1e-4:
            break
    return bias


def with_prior(logits: np.ndarray, prior: np.ndarray, steps: int = 5) -> np.ndarray:
    """Return probabilities whose mean has been brought towards `shares`."""
    return _shifted_softmax(logits, bias_for_prior(logits, prior, steps=steps))


def linear_posterior(
    rows: np.ndarray,
    layer: Layer,
    prior_logits: np.ndarray | float = 0,
    known_prior: np.ndarray | None = None,
) -> np.ndarray:
    """Return a linear model's probabilities in the known shares or, if none, under the prior."""
    if known_prior is not None:
        return _flushed(with_prior(linear(rows, layer), known_prior))
    layer = layer[0], layer[1] + prior_logits
    return by_rows(lambda part: _flushed(softmax(linear(part, layer))), rows, width=len(layer[1]))


def mean_posterior(*posteriors: np.ndarray) -> np.ndarray:
    return by_classes(lambda first, *others: sum(others, first) / len(posteriors), *posteriors)


def _flushed(proba: np.ndarray) -> np.ndarray:
    """Round what is below about 1e-13 to zero. Denormal numbers would slow EM's products."""
    proba += 1e-6
    proba -= 1e-6
    return proba


def _shifted_softmax(logits: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return by_classes(lambda part: softmax(part + bias), logits)
