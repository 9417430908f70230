"""Choose the rows of a target that are most worth labelling."""

from typing import Any

import numpy as np

from skuda._constants import CANDIDATES
from skuda._core.base import BaseAdapter
from skuda._core.parameters import COUNT_OR_ZERO
from skuda._features.blocks import map_blocks
from skuda._features.samples import fingerprints
from skuda._features.threads import own_threads
from skuda._inference.labels.active import most_informative
from skuda._inference.target import Target
from skuda._workflow.batch import estimator_in, read_batch
from skuda._workflow.labels import read_positions


def suggest_rows(model: Any, Xt: Any, n: int, yt: Any = None, skip: Any = ()) -> np.ndarray:
    """Return the positions of the target rows whose labels would help :func:`adapt` most.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        As for :func:`adapt`. It need not have been adapted to `Xt`.
    Xt : array-like of shape (n_target, n_features)
        The target's rows, as for ``model.predict``.
    n : int
        How many rows.
    yt : mapping or sequence, default=None
        The labels that you already have, as for :func:`adapt`.
    skip : sequence of int, default=()
        Positions in `Xt` that a person has passed over. They and their copies are not suggested.

    Returns
    -------
    ndarray of shape (n,)
        Positions in `Xt`, the most useful first. None is a labelled row, and none is a copy of a
        labelled row or of another.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, adapt, suggest_rows
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    >>> rows = suggest_rows(model, Xt, 20)
    >>> adapt(model, Xt, {row: yt[row] for row in rows}).score(Xt, yt) > 0.9
    True
    """
    estimator = estimator_in(model, "suggest_rows", must_adapt=True)
    if not COUNT_OR_ZERO.allows(n):
        raise ValueError(f"n must be {COUNT_OR_ZERO.description}; got {n!r}.")
    target = read_batch(model, estimator, Xt, yt)
    return _suggest(estimator._copy(), target, n, read_positions(skip, target.X.shape[0], "skip"))


@own_threads()
def _suggest(estimator: BaseAdapter, target: Target, n: int, skipped: np.ndarray) -> np.ndarray:
    estimator._set_outputs(target.labels)
    inference = estimator._infer(estimator._explain(target))
    taken = np.union1d(target.labelled, skipped)
    rows = target.rows[most_informative(inference, min(n, CANDIDATES // 2), taken)]
    return rows if len(rows) == n else _topped_up(rows, target, n, taken)


def _topped_up(rows: np.ndarray, target: Target, n: int, taken: np.ndarray) -> np.ndarray:
    """Add distinct rows at random, which after so many chosen ones are about as useful."""
    prints = np.concatenate(map_blocks(lambda block, _: fingerprints(block), target.X, "Xt"))
    distinct, first = np.unique(prints, return_index=True)
    others = first[~np.isin(distinct, prints[np.r_[rows, taken]])]
    if (available := len(rows) + len(others)) < n:
        raise ValueError(f"n is {n}, but Xt has only {available} distinct rows left to suggest.")
    return np.r_[rows, target.rng().permutation(others)[: n - len(rows)]]
