"""Choose the rows that a fit works on, and count repeated rows once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from skuda._constants import NARROW, ROWS_PER_CLASS
from skuda._features.arrays import Matrix, dense, normalised
from skuda._features.blocks import by_rows


@dataclass(frozen=True)
class Labelled:
    """Rows of the source. Each class has at least one."""

    rows: np.ndarray  # positions in Xs
    codes: np.ndarray  # their classes, numbered from 0
    weights: np.ndarray  # all positive

    @cached_property
    def prior(self) -> np.ndarray:
        return normalised(np.bincount(self.codes, self.weights)).astype(np.float32)

    @property
    def n_classes(self) -> int:
        return len(self.prior)

    @cached_property
    def within_class(self) -> np.ndarray:
        """Return weights that sum to one in each class."""
        return (self.weights / np.bincount(self.codes, self.weights)[self.codes]).astype(np.float32)

    @property
    def class_sizes(self) -> np.ndarray:
        """Return each class's effective number of rows."""
        return 1 / np.bincount(self.codes, self.within_class**2)

    def class_means(self, values: Matrix) -> np.ndarray:
        return dense(self._members @ values)

    @cached_property
    def _members(self) -> sparse.csr_array:
        return sparse.csr_array((self.within_class, (self.codes, np.arange(len(self.codes)))))

    def accuracy_of(self, proba: np.ndarray) -> float:
        return float(np.average(proba.argmax(axis=1) == self.codes, weights=self.weights))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(self.rows[chosen], self.codes[chosen], self.weights[chosen])

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """Keep about `size` rows, weighted so that the classes keep their shares.

        A rare class keeps more than its share of the rows, since they are all there is to know.
        """
        size = max(size, ROWS_PER_CLASS * self.n_classes)
        if len(self.rows) <= size:
            return self
        quota = np.maximum(size * self.prior, max(ROWS_PER_CLASS, size / self.n_classes / 4))
        chance = np.minimum(self.within_class * quota[self.codes], 1)
        kept = rng.random(len(chance)) < chance
        kept[np.unique(self.codes, return_index=True)[1]] |= (
            np.bincount(self.codes, kept, self.n_classes) == 0
        )
        drawn = type(self)(self.rows[kept], self.codes[kept], self.weights[kept] / chance[kept])
        return drawn.reweighted(self.prior)

    def reweighted(self, prior: np.ndarray) -> Self:
        return type(self)(self.rows, self.codes, self.within_class * prior[self.codes])


def row_budget(X: Matrix, n_values: int, limits: tuple[int, int]) -> int:
    """Return the number of rows that holds so many values, within the limits."""
    return int(np.clip(n_values // X.shape[1], *limits))


def subsample(n_rows: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the positions of at most `size` distinct rows, in order."""
    return np.arange(n_rows) if n_rows <= size else np.sort(rng.choice(n_rows, size, replace=False))


def some_rows(block: Matrix, size: int, rng: np.random.Generator) -> Matrix:
    """Return at most `size` of the rows, and no copy if that is all of them."""
    return block if block.shape[0] <= size else block[subsample(block.shape[0], size, rng)]


def effective_size(weights: np.ndarray) -> float:
    """Return how many rows of equal weight would tell as much (Kish)."""
    return float(1 / np.square(normalised(weights.astype(float))).sum())


def fingerprints(block: Matrix) -> np.ndarray:
    """Return a number for each row of a float32 block, the same only for equal rows."""
    keys = np.random.default_rng(0).integers(2**63, size=block.shape[1], dtype=np.uint64) | 1
    if sparse.issparse(block):
        bits = block.data.view(np.uint32).astype(np.uint64)
        return sparse.csr_array((bits, block.indices, block.indptr), block.shape) @ keys
    # Adding zero turns -0 into 0.
    return by_rows(lambda part: np.einsum("ij,j->i", (part + 0).view(np.uint32), keys), block)


def find_copies(block: Matrix, codes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the original rows, and for each row the number of its original.

    A copy would vouch for its original out of fold, and be its nearest neighbour. Rows that are
    equal by chance, as in a table of a few categories, are each an original.
    """
    prints = fingerprints(block)
    if codes is not None:
        prints += codes.astype(np.uint64)
    _, first, inverse = np.unique(prints, return_index=True, return_inverse=True)
    originals = np.sort(first)
    # More columns only lower the chance, so the first few mostly settle it.
    parts = (block[:, :width][originals] for width in (NARROW, None))
    if len(first) == len(prints) or all(map(_equal_by_chance, parts)):
        return np.arange(len(prints)), np.arange(len(prints))
    return originals, np.searchsorted(originals, first[inverse])


def _equal_by_chance(distinct: Matrix) -> bool:
    n_rows = distinct.shape[0]
    if n_rows < ROWS_PER_CLASS:
        return True
    order = np.random.default_rng(0).permutation(n_rows)
    differing = (distinct[order] != distinct[np.roll(order, 1)]).sum(axis=0)
    log_chance = np.log1p(-differing / (n_rows + 1)).sum()
    return bool(log_chance + 2 * np.log(n_rows) > 0)
