"""A sample of a target, as the source's summary sees it."""

from functools import cached_property

import numpy as np

from skuda._constants import ROWS_PER_CLASS, TARGET_ROWS
from skuda._features.arrays import Matrix
from skuda._features.blocks import read_rows
from skuda._features.projection import Projection
from skuda._features.samples import find_copies, subsample
from skuda._features.views import Gaussians
from skuda._inference.neighbours import NeighbourGraph
from skuda._inference.summary import Summary
from skuda._model.source import SourceModel


class Target:
    """What is costly is computed when first asked for, as an unmoved target needs little."""

    def __init__(
        self, X: Matrix, source: SourceModel, summary: Summary, given: np.ndarray | None = None
    ) -> None:
        """`given` is the probabilities of a user's classifier, if that is the one adapted."""
        self.X, self.given = X, given
        self.source, self.summary, self.view = source, summary, source.view
        size = max(TARGET_ROWS, ROWS_PER_CLASS * len(self.view.shares))
        rows = subsample(X.shape[0], size, self.rng())
        block = read_rows(X, rows, "Xt")
        originals, numbers = find_copies(block)
        self.rows = rows[originals]
        self.counts = np.bincount(numbers).astype(np.float32)  # of each row with its copies
        self.block = block if len(originals) == len(rows) else block[originals]
        self.scaled = self.view.scaling(self.block)
        self.as_is = source(self.scaled) if given is None else given[self.rows]
        self.shift = summary.shift_test(self.view.clip(self.scaled), self.counts)

    def rng(self) -> np.random.Generator:
        """Return a fresh generator, so that no result depends on what was asked for before."""
        return np.random.default_rng([self.summary.seed, 1])

    def known_for_all(self) -> np.ndarray | None:
        """Return the unadapted probabilities of every row, where they need no more work."""
        return self.as_is if len(self.rows) == self.X.shape[0] else self.given

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.counts @ values / self.counts.sum()

    @cached_property
    def space(self) -> tuple[Projection, Gaussians]:
        """Return the projection that both domains share, and the source's classes in it."""
        return self.view.shared_with(self.scaled, self.rng())

    @cached_property
    def Z(self) -> np.ndarray:
        return self.space[0](self.scaled)

    @cached_property
    def graph(self) -> NeighbourGraph:
        return NeighbourGraph(self.Z)
