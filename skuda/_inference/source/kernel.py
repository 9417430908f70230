"""Kernel ridge regression on a bounded number of centres."""

import numpy as np

from skuda._constants import (
    CALIBRATION_VALUES,
    CORRECTION_RIDGE,
    CORRECTION_WIDTH,
    KERNEL_CENTERS,
    KERNEL_RIDGES,
)
from skuda._features.algebra import eigh, gram, solve, whitening
from skuda._features.arrays import one_hot, squared_distances
from skuda._features.blocks import summed
from skuda._features.samples import Labelled, some_rows
from skuda._inference.experts.neighbours import smallest
from skuda._model.parts import KernelRegression, rbf_features


def cross_validated_kernel(
    Z: np.ndarray, source: Labelled, rng: np.random.Generator
) -> tuple[KernelRegression, np.ndarray]:
    """Regress the class indicators. Return the model and its leave-one-out values."""
    centers, gamma = _place_centers(Z, KERNEL_CENTERS, rng)
    basis = whitening(rbf_features(centers, centers, gamma))
    roots = np.sqrt(source.weights / source.weights.mean()).astype(np.float32)[:, None]
    features = roots * rbf_features(Z, centers, gamma) @ basis
    variances, vectors = eigh(gram(features))
    features = features @ vectors
    wanted = roots * (one_hot(source.codes, source.n_classes) - source.prior)
    moments, squares = features.T @ wanted, features**2

    def attempt(ridge: float, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        coef = moments / (variances + ridge)[:, None]
        leverage = squares[rows] @ (1 / (variances + ridge))
        return coef, (wanted[rows] - features[rows] @ coef) / (1 - leverage).clip(min=1e-3)[:, None]

    few = slice(None, None, 1 + wanted.size // CALIBRATION_VALUES)
    coef, errors = attempt(min(KERNEL_RIDGES, key=lambda r: np.square(attempt(r, few)[1]).sum()))
    model = KernelRegression(centers, gamma, ((basis @ vectors @ coef).T, source.prior))
    return model, (wanted - errors) / roots + source.prior


def fit_correction(
    Z: np.ndarray, wanted: np.ndarray, n_centers: int, rng: np.random.Generator
) -> KernelRegression:
    """Return a smooth function that takes about the wanted values at these rows."""
    centers, gamma = _place_centers(Z, n_centers, rng)
    gamma *= CORRECTION_WIDTH
    mean = Z.mean(axis=0)
    radius = float(np.sqrt(Z.var(axis=0).sum())) or 1.0

    def moments(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        part = Z[rows]
        rbf, ones = rbf_features(part, centers, gamma), np.ones((len(part), 1))
        features = np.hstack([rbf, (part - mean) / radius, ones])
        return gram(features), features.T @ wanted[rows]

    n = len(centers)
    left, right = summed(moments, len(Z), n + Z.shape[1])
    left[:n, :n] += CORRECTION_RIDGE * rbf_features(centers, centers, gamma).astype(float)
    diagonal = np.where(np.arange(len(left)) < n, 1e-3, 1)
    left[np.diag_indices(len(left))] += CORRECTION_RIDGE * diagonal
    coef = solve(left, right).T.astype(np.float32)
    slopes = coef[:, n:-1] / radius
    rbf = coef[:, :n].copy(), coef[:, -1] - slopes @ mean
    return KernelRegression(centers, gamma, rbf, slopes)


def _place_centers(Z: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return centres, each a mean of three rows so that a saved model holds no row itself.

    Also return one over the median squared distance.
    """
    pool = some_rows(Z, 4 * size, rng)
    distances = squared_distances(some_rows(pool, size, rng), pool)
    nearest = smallest(distances, min(3, len(pool)))
    few = distances[::4]
    apart = few[few > 1e-5 * few.max()]
    return pool[nearest].mean(axis=1), 1 / float(np.median(apart)) if apart.size else 1.0
