"""A cross-validation splitter that holds nothing out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from skuda.model_selection._rows import count_rows


class NoSplit(BaseCrossValidator):
    """One split, in which every row is both trained and tested on.

    A score computed on the target needs no held-out source rows, so one fit per candidate is
    enough. Use it with :func:`skuda.metrics.target_scorer`: an ordinary scorer would measure
    accuracy on the training rows.

    Examples
    --------
    >>> from skuda.model_selection import NoSplit
    >>> list(NoSplit().split([[0.1], [0.2], [0.3]]))
    [(array([0, 1, 2]), array([0, 1, 2]))]
    """

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of all rows of `X` twice, to train and to test."""
        rows = np.arange(count_rows(X, "X"))
        yield rows, rows.copy()

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return 1."""
        return 1
