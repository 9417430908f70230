"""Test whether a target is more than the source's classes in new shares."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtrc, ndtr

from skuda._constants import CONFIDENCE_SLACK, FOURIER_FEATURES, SEVERAL_CLASSES, SHIFT_P_VALUES
from skuda._features.algebra import gram
from skuda._features.arrays import Matrix, normalised, squared_lengths
from skuda._features.projection import softened
from skuda._features.samples import Labelled, effective_size


@dataclass(frozen=True)
class Shift:
    p_value: float
    size: float  # the squared distance beyond chance, over the variance within a class

    @property
    def certainty(self) -> float:
        """Return how far the features count as moved, from 0 to 1."""
        first, last = -np.log(SHIFT_P_VALUES)
        return float(np.interp(-np.log(self.p_value + 1e-300), [first, last], [0, 1]))


@dataclass(frozen=True)
class ShiftTest:
    """The source's classes in random Fourier features (Rahimi and Recht 2007)."""

    frequencies: np.ndarray  # columns by features
    phases: np.ndarray
    means: np.ndarray  # classes by features
    variances: np.ndarray  # of each class, summed over the features
    sizes: np.ndarray  # each class's effective rows
    freedom: float  # of the chi-squared law that chance follows
    class_freedoms: np.ndarray | None = None  # the same for each class alone; None in format 2

    def __call__(self, rows: Matrix, counts: np.ndarray) -> Shift:
        """Measure how far the mean of clipped rows lies from the nearest mixture of the classes."""
        mean = normalised(counts) @ _fourier_features(rows, self.frequencies, self.phases)
        prior = nearest_mixture(self.means, mean)
        distance = np.square(mean - prior @ self.means).sum()
        variance = prior @ self.variances + 1e-6
        chance = variance / effective_size(counts) + prior**2 @ (self.variances / self.sizes)
        freedom = self._freedom_under(prior)
        p_value = chdtrc(freedom, freedom * distance / chance)
        return Shift(float(p_value), float(max(distance - chance, 0) / variance))

    def _freedom_under(self, prior: np.ndarray) -> float:
        """One class varies in fewer directions than all do, and so strays further by chance."""
        if self.class_freedoms is None:
            return self.freedom
        usual = normalised(self.sizes)
        dominance = np.square((prior - usual).clip(min=0) / (1 - usual))
        excess = (1 / self.class_freedoms - 1 / self.freedom).clip(min=0)
        return float(1 / (1 / self.freedom + dominance @ excess))


def nearest_mixture(class_means: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the prior under which the classes come nearest to this mean."""
    heavy = np.full(len(class_means), 100.0)  # holds its sum at one
    return nnls(np.vstack([class_means.T, heavy]), np.r_[mean, heavy[0]])[0]


def fit_shift_test(rows: Matrix, source: Labelled, rng: np.random.Generator) -> ShiftTest:
    frequencies = 2 * rng.integers(2, size=(rows.shape[1], FOURIER_FEATURES), dtype=np.int8) - 1
    phases = rng.uniform(0, 2 * np.pi, FOURIER_FEATURES).astype(np.float32)
    features = _fourier_features(rows, frequencies, phases)
    means = source.class_means(features)
    residuals = features - means[source.codes]
    sizes = source.class_sizes
    # A class of few rows shows too little of its variance, so each gets two rows of the pooled one.
    seen = sizes * source.class_means(squared_lengths(residuals))
    pooled = seen.sum() / max((sizes - 1).sum(), 1)
    variances = (seen + 2 * pooled) / (sizes + 1)
    residuals *= np.sqrt(source.weights)[:, None]
    by_class = np.split(
        residuals[np.argsort(source.codes)], np.bincount(source.codes).cumsum()[:-1]
    )
    freedoms = np.array([_freedom(part) for part in by_class])
    return ShiftTest(frequencies, phases, means, variances, sizes, _freedom(residuals), freedoms)


def _freedom(residuals: np.ndarray) -> float:
    """Return the degrees of freedom of a mean's squared length (Satterthwaite)."""
    products = gram(residuals if len(residuals) > FOURIER_FEATURES else residuals.T).astype(float)
    return max(float(np.trace(products) ** 2 / (np.square(products).sum() + 1e-300)), 1)


@dataclass(frozen=True)
class ConfidenceTest:
    """Many classes can each move their own way and leave the mean where it was.

    The source model then grows less sure of them, which no change of shares would make it.
    """

    means: np.ndarray  # of each class's largest probability, out of fold
    variance: float  # about those
    sizes: np.ndarray  # each class's effective rows

    def p_value(self, proba: np.ndarray, counts: np.ndarray) -> float:
        weights, confidence = normalised(counts), proba.max(axis=1)
        prior, mean = weights @ proba, weights @ confidence
        variance = max(self.variance, float(weights @ (confidence - mean) ** 2)) + 1e-6
        chance = variance * (1 / effective_size(counts) + prior**2 @ (1 / self.sizes))
        # Among few classes, an error in the prior could pass for a loss of confidence.
        slack = CONFIDENCE_SLACK * max(SEVERAL_CLASSES / len(self.means), 1) ** 2
        return float(ndtr((mean + slack - prior @ self.means) / np.sqrt(chance)))


def fit_confidence_test(proba: np.ndarray, source: Labelled) -> ConfidenceTest:
    confidence = proba.max(axis=1)
    means = source.class_means(confidence)
    variance = np.average(np.square(confidence - means[source.codes]), weights=source.weights)
    return ConfidenceTest(means, float(variance), source.class_sizes)


def _fourier_features(rows: Matrix, frequencies: np.ndarray, phases: np.ndarray) -> np.ndarray:
    # Words that the source never saw are dropped, so a wide row's length would pass for a shift.
    lengths = softened(squared_lengths(rows), rows.shape[1] // 8)
    return np.cos(rows @ frequencies.astype(np.float32) / lengths + phases)
