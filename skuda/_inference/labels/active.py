"""Choose the rows whose labels would do most, and recognise such rows when they come back."""

import numpy as np
from scipy.stats import hypergeom

from skuda import _constants as c
from skuda._features.blocks import read_rows
from skuda._features.samples import fingerprints, subsample
from skuda._inference.infer import Inference
from skuda._inference.labels.kernel import ErrorKernel


def most_informative(inference: Inference, n: int, taken: np.ndarray | None = None) -> np.ndarray:
    """Pick, one by one, the row whose label would most cut the uncertain rows' variance.

    Return positions in the sample. None is a copy of another, or of the rows of Xt that are
    `taken`. Without those, the labels are ignored.
    """
    target, kernel = inference.target, ErrorKernel(inference)
    candidates = subsample(len(target.rows), c.CANDIDATES, target.rng())
    prints = fingerprints(target.original.block[candidates])
    kinds, covariance = np.unique(prints, return_inverse=True)[1], kernel(candidates, candidates)
    if taken is not None and len(taken):
        kinds[np.isin(prints, fingerprints(read_rows(target.X, taken, "Xt")))] = -1
    if taken is not None and len(labelled := target.locate_labels()[0]):
        across = kernel(candidates, labelled)
        covariance -= across @ kernel.precision(labelled) @ across.T
    uncertainty = 1 + c.LEAST_UNCERTAINTY - inference.proba[candidates].max(axis=1)
    uncertainty *= inference.target.counts[candidates]
    cut, variance = uncertainty @ covariance**2, covariance.diagonal() + kernel.noise
    # The covariance is updated by rank one at each pick; these are the updates so far.
    updates, is_open = np.zeros((0, len(candidates)), np.float32), kinds >= 0
    picks: list[int] = []
    while len(picks) < n and is_open.any():
        pick = int(np.where(is_open, cut / variance, -np.inf).argmax())
        update = (covariance[pick] - updates[:, pick] @ updates) / np.sqrt(variance[pick])
        weighted = uncertainty * update
        pull = covariance @ weighted - (updates @ weighted) @ updates
        cut += update * (update * (weighted @ update) - 2 * pull)
        variance = np.maximum(variance - update**2, kernel.noise)
        updates, is_open = np.vstack([updates, update]), is_open & (kinds != kinds[pick])
        picks.append(int(candidates[pick]))
    return np.array(picks, int)


def were_suggested(inference: Inference, rows: np.ndarray) -> bool:
    """Tell whether these rows of Xt hold most of the first suggestions, and not by chance."""
    target = inference.target
    first = target.rows[most_informative(inference, min(len(rows), c.FIRST_SUGGESTIONS))]
    found, n_rows = np.isin(first, rows).sum(), target.X.shape[0]
    if found == len(first) and 2 * len(rows) <= n_rows:
        return True
    chance = hypergeom.sf(found - 1, n_rows, len(rows), len(first))
    return bool(2 * found >= len(first) and chance < c.SUGGESTED_P_VALUE)
