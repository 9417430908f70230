"""The experts that learn from a stream's labels, and the weights of all the experts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls

from skuda import _constants as c
from skuda._features.algebra import solve
from skuda._features.arrays import normalised, softmax, squared_distances
from skuda._features.samples import Labelled as Sample
from skuda._features.threads import side_by_side
from skuda._inference.source.forest import grow_forest
from skuda._inference.source.kernel import cross_validated_kernel
from skuda._inference.source.logistic import logistic_path
from skuda._model.parts import Forest, KernelRegression, Layer, linear, rbf_features
from skuda._workflow.monitor.records import EXPERTS, Labelled, in_classes

FIRST_WEIGHTS = np.array([{"adapted": 0.3, "corrected": 0.7}.get(name, 0) for name in EXPERTS])


@dataclass(frozen=True)
class Learners:
    """Three models of the labels alone. They know nothing of the source, which may be outdated."""

    classes: np.ndarray
    mean: np.ndarray
    unit: np.ndarray
    kernel: KernelRegression  # of the recent labels
    forest: Forest  # of all alike, since what is old may come back
    centred: Layer  # of rows less their batch's mean, which takes out a drift of them all
    center: np.ndarray  # the latest batch's

    @classmethod
    def fit(cls, memory: list[Labelled], center: np.ndarray, seed: int) -> Self | None:
        sizes = [len(each.labels) for each in memory]
        classes, codes = np.unique(np.hstack([each.labels for each in memory]), return_inverse=True)
        if len(classes) < 2:
            return None
        Z, centers = np.vstack([each.Z for each in memory]), [each.center for each in memory]
        mean, unit = Z.mean(axis=0), Z.std(axis=0)
        unit = (unit + c.LEAST_RECENCY * unit.mean() + 1e-12) * len(mean) ** 0.5
        weights = np.maximum(_recency(memory, c.LABEL_HALF_LIFE), c.LEAST_RECENCY).repeat(sizes)
        recent = Sample(np.arange(len(Z)), codes, weights.astype(np.float32))
        alike = Sample(recent.rows, codes, np.ones(len(Z), np.float32))
        rngs = np.random.default_rng(seed).spawn(2)
        centred = _standardised(Z, np.repeat(centers, sizes, axis=0), unit)
        penalties = np.multiply(c.LOGISTIC_C[1:], weights.mean()).tolist()
        (kernel, _), (forest, _), (*_, (layer,)) = side_by_side(
            lambda: cross_validated_kernel(_standardised(Z, mean, unit), recent, rngs[0]),
            lambda: grow_forest(Z, np.arange(len(mean)), alike, rngs[1], c.STREAM_TREES),
            lambda: list(logistic_path(centred, codes, weights[None], penalties)),
        )
        return cls(classes, mean, unit, kernel, forest, layer, center)

    def __call__(self, Z: np.ndarray) -> np.ndarray:
        by_kernel = self.kernel(_standardised(Z, self.mean, self.unit))
        by_line = linear(_standardised(Z, self.center, self.unit), self.centred)
        return np.stack(
            [softmax(c.KERNEL_INVERSE_TEMPERATURE * by_kernel), self.forest(Z), softmax(by_line)]
        )


def _standardised(Z: np.ndarray, mean: np.ndarray, unit: np.ndarray) -> np.ndarray:
    limit = c.MOST_SIGMAS / len(unit) ** 0.5
    return ((Z - mean) / unit).clip(-limit, limit)


def fit_residuals(memory: list[Labelled], classes: np.ndarray) -> KernelRegression:
    """Return a Gaussian process's mean of the adapted model's errors, which reaches only nearby."""
    latest, sizes = slice(-c.RESIDUAL_LABELS, None), [len(each.labels) for each in memory]
    Z = np.vstack([each.Z for each in memory])[latest]
    residuals = np.vstack([in_classes(m.residuals, m.classes, classes) for m in memory])[latest]
    few = Z[:: 1 + len(Z) // c.BULK_ROWS]
    # Scaled rows have about unit length, so that is the distance to expect before any is seen.
    typical = (len(Z) * float(np.median(squared_distances(few, few))) + 2) / (len(Z) + 1)
    recency = _recency(memory, c.LABEL_HALF_LIFE).repeat(sizes)[latest]
    among = rbf_features(Z, Z, gamma := c.RESIDUAL_WIDTH / typical)
    among[np.diag_indices(len(Z))] += 2 * c.RESIDUAL_NOISE / (1 + recency)
    return KernelRegression(Z, gamma, (solve(among, residuals).T, np.zeros(len(classes), "f4")))


def stacking_weights(memory: list[Labelled]) -> np.ndarray:
    """Return the mixture with the least recent Brier score on labels that it had not seen."""
    errors = c.STACKING_RIDGE * np.eye(len(EXPERTS))
    for each, recency in zip(memory, _recency(memory, c.LOSS_HALF_LIFE), strict=True):
        n_labels = len(each.labels)
        errors += recency * min(n_labels, np.sqrt(n_labels * c.LABELS_OF_A_BATCH)) * each.errors
    root = np.linalg.cholesky(errors).T
    wanted, heavy = np.linalg.solve(root.T, c.STACKING_RIDGE * FIRST_WEIGHTS), 1e3
    weights = nnls(np.vstack([root, np.full(len(EXPERTS), heavy)]), np.r_[wanted, heavy])[0]
    return normalised(weights).astype(np.float32)


def _recency(memory: list[Labelled], half_life: float) -> np.ndarray:
    """Labels are outdated by newer labels alone, and less so by a batch that has few."""
    durations = np.minimum([len(each.labels) / c.LABELS_HALVE for each in memory], 1)
    return 0.5 ** ((durations.sum() - durations.cumsum()) / half_life)
