"""Estimate class shares from probabilities, or make probabilities meet known shares."""

import numpy as np

from skuda._constants import SHARES_PULL, SHARES_STEPS
from skuda._features.arrays import as_shares, softmax

RULED_OUT = -1e4  # a logit that gives a probability of zero, yet stays finite


def shares_of(proba: np.ndarray) -> np.ndarray:
    """Return the mean probabilities, with one more row of each class so that none is zero."""
    return as_shares(proba.sum(axis=-2) + 1)


def shares_by_em(proba: np.ndarray, source_shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Alternate between posteriors and shares (Saerens et al. 2002), near the source's shares.

    Only sound where the features have not moved. The pull keeps an absent class predictable.
    """
    likelihood, shares = proba / source_shares, source_shares
    pull = (SHARES_PULL * counts.sum() + 1) * source_shares
    for _ in range(SHARES_STEPS):
        shares = as_shares(shares * (counts / (likelihood @ shares) @ likelihood) + pull)
    return shares


def log_shares(shares: np.ndarray) -> np.ndarray:
    return np.log(shares, out=np.full(shares.shape, RULED_OUT, np.float32), where=shares > 0)


def bias_for_shares(
    logits: np.ndarray, shares: np.ndarray, counts: np.ndarray | None = None, steps: int = 200
) -> np.ndarray:
    """Return the bias per class that brings the mean probabilities to `shares` (Sinkhorn)."""
    shares, bias = shares.astype(np.float32), log_shares(shares > 0)
    weights = as_shares(np.ones(logits.shape[-2], np.float32) if counts is None else counts)
    for _ in range(steps):
        found = (weights @ softmax(logits + bias))[..., None, :]
        bias = bias + np.log((shares + 1e-6) / (found + 1e-6))
        if abs(found - shares).max() < 1e-4:
            break
    return bias


def with_shares(logits: np.ndarray, shares: np.ndarray, steps: int = 5) -> np.ndarray:
    """Return probabilities whose mean has been brought towards `shares`."""
    return softmax(logits + bias_for_shares(logits, shares, steps=steps))
