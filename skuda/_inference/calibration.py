"""Make probabilities true to the source's out-of-fold labels, or to a wanted mean."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from skuda._constants import CALIBRATION_PRIOR, CALIBRATION_VALUES, MOST_HEDGE, MOST_SHARPNESS
from skuda._features.arrays import as_shares, row_maxima, softmax
from skuda._features.blocks import by_classes
from skuda._features.samples import Labelled, effective_size
from skuda._inference.descent import minimise
from skuda._inference.shares import bias_for_shares
from skuda._model.parts import Calibration


def log_loss(proba: np.ndarray, source: Labelled) -> float:
    right = proba[np.arange(len(proba)), source.codes]
    return float(np.average(-np.log(right + 1e-3), weights=source.weights))


def calibration_rows(source: Labelled, n_classes: int) -> np.ndarray:
    """Return enough of the rows to calibrate on, spread over the classes."""
    every = 1 + len(source.codes) * n_classes // CALIBRATION_VALUES
    return np.argsort(source.codes, kind="stable")[::every]


def fit_calibration(logits: np.ndarray, source: Labelled) -> Calibration:
    """Fit a temperature and a bias per class (Alexandari et al. 2020)."""
    rows = calibration_rows(source, logits.shape[1])
    logits, codes, weights = logits[rows].T.copy(), source.codes[rows], source.weights[rows]
    weights = (weights * effective_size(weights) / weights.sum()).astype(np.float32)
    logits -= logits.max(axis=0)
    right, counts = logits[codes, np.arange(len(rows))], np.bincount(codes, weights, len(logits))
    identity = np.r_[1.0, np.zeros(len(logits))]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, bias, excess = float(values[0]), values[1:], values - identity
        scores = sharpness * logits + bias.astype(np.float32)[:, None]
        top = scores.max(axis=0)
        proba = np.exp((scores - top).clip(-30))
        totals = proba.sum(axis=0)
        proba *= weights / totals
        loss = weights @ (np.log(totals, dtype=float) + top - sharpness * right) - counts @ bias
        slope = np.r_[np.vdot(proba, logits) - weights @ right, proba.sum(axis=1) - counts]
        return loss + CALIBRATION_PRIOR * excess @ excess / 2, slope + CALIBRATION_PRIOR * excess

    def in_units(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slope = objective(point * units)
        return loss, slope * units

    # In units in which the loss curves about equally, L-BFGS needs few iterations.
    proba = softmax(logits.T.clip(-30))
    spread = (proba * logits.T**2).sum(axis=1) - (proba * logits.T).sum(axis=1) ** 2
    units = (np.r_[weights @ spread, weights @ (proba * (1 - proba))] + CALIBRATION_PRIOR) ** -0.5
    found = units * minimise(in_units, identity / units, 50, 1e-3)
    if found[0] < 0:  # worse than chance, which can only be chance
        found = np.r_[0, np.log(as_shares(counts + (counts == 0)))]
    return Calibration(float(found[0]), found[1:].astype(np.float32))


def calibration_for(
    logits: np.ndarray,
    accuracy: float,
    counts: np.ndarray,
    least_sharpness: float,
    known_shares: np.ndarray | None = None,
) -> Calibration:
    """Give the logits a mean confidence equal to their expected accuracy.

    Softening them would blur the class shares, so doubt is added in those shares instead. That
    also suits the usual error under a shift, in which a whole cluster has the wrong name.
    """
    weights = as_shares(counts)

    def sharpened(sharpness: float) -> Calibration:
        bias = np.zeros(logits.shape[1], np.float32)
        if known_shares is not None:
            bias = bias_for_shares(sharpness * logits, known_shares, counts)
        return Calibration(sharpness, bias)

    @cache
    def excess(sharpness: float) -> float:
        confidence = by_classes(lambda part: row_maxima(softmax(sharpness * part)), logits)
        return float(weights @ confidence[:, 0]) - accuracy

    if known_shares is not None:  # then softening cannot blur them
        least_sharpness = 1 / MOST_SHARPNESS
    if excess(MOST_SHARPNESS) <= 0:
        return sharpened(MOST_SHARPNESS)
    if excess(least_sharpness) <= 0:
        return sharpened(float(brentq(excess, least_sharpness, MOST_SHARPNESS, xtol=0.01)))
    calibration = sharpened(least_sharpness)
    if known_shares is not None:
        return calibration
    proba = by_classes(calibration, logits)
    shares, confidence = weights @ proba, weights @ proba.max(axis=1)
    by_shares = weights @ shares[proba.argmax(axis=1)]
    doubt = np.clip((confidence - accuracy) / (confidence - by_shares + 1e-6), 0, MOST_HEDGE)
    return replace(calibration, hedge=float(doubt / (1 - doubt)) * shares)
