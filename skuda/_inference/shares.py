"""Estimate class shares from probabilities, or make probabilities meet known shares."""

import numpy as np

from skuda._constants import LEAST_SHARE, SHARES_PULL, SHARES_STEPS
from skuda._features.arrays import as_shares, softmax
from skuda._features.blocks import by_classes, by_rows
from skuda._model.parts import Layer, linear

RULED_OUT = -1e4  # a logit that gives a probability of zero, yet stays finite
LARGEST_RESCALING = 10  # nats


def shares_of(proba: np.ndarray) -> np.ndarray:
    """Return the mean probabilities, with one more row of each class so that none is zero."""
    return as_shares(proba.sum(axis=0) + 1)


def shares_by_em(
    proba: np.ndarray, source_shares: np.ndarray, counts: np.ndarray, moved: float = 0
) -> np.ndarray:
    """Alternate between posteriors and shares (Saerens et al. 2002), near the source's shares.

    It takes a move of the features for one of the shares, so it is then held nearer.
    """
    likelihood, shares = proba / source_shares, source_shares
    held = float(np.interp(moved, (0, 1), SHARES_PULL)) * counts.sum()
    pull = (held + _prior_rows(proba, source_shares, counts)) * source_shares
    for _ in range(SHARES_STEPS):
        shares = as_shares(shares * (counts / (likelihood @ shares) @ likelihood) + pull)
    return as_shares(np.maximum(shares, LEAST_SHARE * source_shares))


def _prior_rows(proba: np.ndarray, source_shares: np.ndarray, counts: np.ndarray) -> float:
    """Return how many rows the source's shares are worth: many, if chance explains the change.

    This is the moment estimate of a Dirichlet prior's weight.
    """
    weights, n_rows = as_shares(counts), float(counts.sum())
    mean = weights @ proba
    binomial = np.maximum(mean * (1 - mean), source_shares * (1 - source_shares)) + 1e-12
    certain = (weights @ (proba - mean) ** 2).sum() / ((mean * (1 - mean)).sum() + 1e-12)
    dispersion = n_rows * np.mean((mean - source_shares) ** 2 / binomial) / (certain + 1e-6)
    return 1 + n_rows * float(certain) / max(float(dispersion) - 1, LEAST_SHARE)


def log_shares(shares: np.ndarray) -> np.ndarray:
    return np.log(shares, out=np.full(shares.shape, RULED_OUT, np.float32), where=shares > 0)


def bias_for_shares(
    logits: np.ndarray, shares: np.ndarray, counts: np.ndarray | None = None, steps: int = 200
) -> np.ndarray:
    """Return the bias per class that brings the mean probabilities to `shares` (Sinkhorn)."""
    shares, bias = shares.astype(np.float32), log_shares(shares > 0)
    weights = as_shares(np.ones(len(logits), np.float32) if counts is None else counts)
    proba, included = _shifted_softmax(logits, bias), bias
    for _ in range(steps):
        # A step only rescales the columns, until what has underflowed could come to matter.
        if abs(bias - included).max() > LARGEST_RESCALING:
            proba, included = _shifted_softmax(logits, bias), bias
        factors = np.exp(bias - included)
        found = factors * (weights / (proba @ factors) @ proba)
        bias = bias + np.log((shares + 1e-6) / (found + 1e-6))
        if abs(found - shares).max() < 1e-4:
            break
    return bias


def with_shares(logits: np.ndarray, shares: np.ndarray, steps: int = 5) -> np.ndarray:
    """Return probabilities whose mean has been brought towards `shares`."""
    return _shifted_softmax(logits, bias_for_shares(logits, shares, steps=steps))


def posteriors(
    rows: np.ndarray,
    layer: Layer,
    log_prior: np.ndarray | float = 0,
    known_shares: np.ndarray | None = None,
) -> np.ndarray:
    """Return a linear model's probabilities in the known shares or, if none, under the prior."""
    if known_shares is not None:
        return with_shares(linear(rows, layer), known_shares)
    layer = layer[0], layer[1] + log_prior
    return by_rows(lambda part: softmax(linear(part, layer)), rows, width=len(layer[1]))


def mean_opinion(*opinions: np.ndarray) -> np.ndarray:
    return by_classes(lambda first, *others: sum(others, first) / len(opinions), *opinions)


def _shifted_softmax(logits: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return by_classes(lambda part: softmax(part + bias), logits)
