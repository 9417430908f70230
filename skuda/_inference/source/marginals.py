"""The source's columns and scores one by one, against which a broken or a filtered one shows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skuda._constants import COLUMN_ROWS, FLOOR, QUANTILES
from skuda._features.arrays import sorted_rows
from skuda._features.blocks import by_rows
from skuda._features.samples import Labelled
from skuda._features.views import SourceView


@dataclass(frozen=True)
class Marginals:
    quantiles: np.ndarray  # columns by levels, in raw units
    variances: np.ndarray  # classes by scaled columns

    @property
    def medians(self) -> np.ndarray:
        return self.quantiles[:, QUANTILES // 2]

    def under(self, prior: np.ndarray, view: SourceView, columns: np.ndarray) -> np.ndarray:
        """Return the quantiles that some columns would have if the classes had other shares.

        Each quantile is taken for a row, and weighed by its classes under a normal model.
        """
        values = view.clip(view.scaling(self.quantiles.T)).T[columns]
        variances = (self.variances + view.variances)[:, columns, None] / 2 + 1e-12
        misfit = np.square(values - view.means[:, columns, None]) / variances + np.log(variances)
        posterior = softmax(np.log(view.prior + 1e-12)[:, None, None] - misfit / 2, axis=0)
        weights = np.tensordot(prior / (view.prior + 1e-12), posterior, 1) + 1e-9
        levels = (weights.cumsum(axis=1) - weights / 2) / weights.sum(axis=1, keepdims=True)
        even = (np.arange(QUANTILES) + 0.5) / QUANTILES
        pairs = zip(levels, self.quantiles[columns], strict=True)
        return np.array([np.interp(even, *pair) for pair in pairs])


def column_quantiles(block: np.ndarray) -> np.ndarray:
    few = block[:: 1 + len(block) // COLUMN_ROWS[1]]
    positions = (np.linspace(0.01, 0.99, QUANTILES) * len(few)).astype(int)
    return by_rows(lambda columns: sorted_rows(columns)[:, positions], few.T)


def score_moments(proba: np.ndarray, source: Labelled) -> np.ndarray:
    """Return each class's mean log-odds and mean square, in its own rows and then in the others."""
    moments, weights = [], source.weights / source.weights.sum()
    scores, rows = log_odds(proba), np.arange(len(proba))
    for values in (scores, np.square(scores)):
        own = source.class_means(values[rows, source.codes])
        moments.append([own, (weights @ values - source.prior * own) / (1 - source.prior + 1e-9)])
    return np.transpose(moments)


def log_odds(proba: np.ndarray) -> np.ndarray:
    return np.log((proba + FLOOR) / (1 + FLOOR - proba))
