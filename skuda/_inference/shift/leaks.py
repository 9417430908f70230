"""Find a label that was left among the source's features, and is a placeholder in the target."""

import numpy as np
from scipy import sparse

from skuda._constants import FEWEST_ROWS, LABEL_SIGNAL
from skuda._features.arrays import Matrix, dense, squared_distances
from skuda._features.views import class_signal
from skuda._inference.target import Target


def label_columns(target: Target) -> np.ndarray:
    """Return the scaled columns that name the source's classes by themselves, yet never vary here.

    A target of one class would show the same, so its features must have moved too.
    """
    view = target.view
    columns = np.flatnonzero(class_signal(view.means, view.variances, view.prior) > LABEL_SIGNAL)
    if len(target.rows) < FEWEST_ROWS or target.shift.certainty == 0:
        return columns[:0]
    columns = columns[np.ptp(dense(target.scaled[:, columns]), axis=0) == 0]
    if len(columns) in (0, view.means.shape[1]):
        return columns[:0]
    means = view.means[:, columns].astype(float)
    apart = squared_distances(means, means)[np.triu_indices(len(means), 1)]
    # A flag that marks one rare class leaves the others together, and is no label.
    if np.mean(apart > view.variances[columns].sum() + 1e-9) < LABEL_SIGNAL:
        return columns[:0]
    return columns


def beyond_doubt(target: Target, columns: np.ndarray) -> bool:
    """Two classes may well be told by a real flag, unless it has a value that neither had."""
    view = target.view
    distances = squared_distances(dense(target.scaled[:1, columns]), view.means[:, columns])
    between = np.square(np.ptp(view.means[:, columns], axis=0)).sum()
    return len(view.prior) > 2 or bool(distances.min() > (1 - LABEL_SIGNAL) * between)


def without(block: Matrix, columns: np.ndarray) -> Matrix:
    """Return the rows with zeros in these columns, which then count for nothing."""
    kept = np.ones(block.shape[1], np.float32)
    kept[columns] = 0
    return sparse.csr_array(block * kept) if sparse.issparse(block) else block * kept
