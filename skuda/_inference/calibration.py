"""Make probabilities true to the source's out-of-fold labels, or to a wanted mean."""

import numpy as np
from scipy.optimize import brentq, minimize

from skuda._constants import CALIBRATION_PRIOR, CALIBRATION_VALUES
from skuda._features.arrays import softmax
from skuda._features.samples import Labelled, effective_size
from skuda._model.parts import Calibration


def log_loss(proba: np.ndarray, source: Labelled) -> float:
    right = proba[np.arange(len(proba)), source.codes]
    return float(np.average(-np.log(right + 1e-3), weights=source.weights))


def fit_calibration(logits: np.ndarray, source: Labelled) -> Calibration:
    """Fit a temperature and a bias per class (Alexandari et al. 2020)."""
    rows = np.argsort(source.codes, kind="stable")[:: 1 + logits.size // CALIBRATION_VALUES]
    logits, codes, weights = logits[rows].T.copy(), source.codes[rows], source.weights[rows]
    weights = (weights * effective_size(weights) / weights.sum()).astype(np.float32)
    logits -= logits.max(axis=0)
    right, counts = logits[codes, np.arange(len(rows))], np.bincount(codes, weights, len(logits))
    identity = np.r_[1.0, np.zeros(len(logits))]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, bias, excess = float(values[0]), values[1:], values - identity
        top = bias.max()
        proba = np.exp((sharpness * logits + (bias - top).astype(np.float32)[:, None]).clip(-60))
        totals = proba.sum(axis=0)
        proba *= weights / totals
        loss = weights @ (np.log(totals, dtype=float) + top - sharpness * right) - counts @ bias
        slope = np.r_[np.vdot(proba, logits) - weights @ right, proba.sum(axis=1) - counts]
        return loss + CALIBRATION_PRIOR * excess @ excess / 2, slope + CALIBRATION_PRIOR * excess

    bounds = [(0, None)] + [(None, None)] * len(logits)
    options = {"ftol": 1e-6, "maxiter": 50}
    found = minimize(objective, identity, (), "L-BFGS-B", True, bounds=bounds, options=options).x
    return Calibration(float(found[0]), found[1:].astype(np.float32))


def sharpness_for(logits: np.ndarray, confidence: float, weights: np.ndarray) -> float:
    """Return the factor on the logits that gives them this mean confidence, within limits."""

    def excess(log_factor: float) -> float:
        found = softmax(logits * 2.0**log_factor).max(axis=1)
        return float(np.average(found, weights=weights)) - confidence

    low, high = -3.0, 3.0
    if excess(low) >= 0:
        return 2**low
    return 2**high if excess(high) <= 0 else float(2 ** brentq(excess, low, high, xtol=0.01))
