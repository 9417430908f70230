"""A sample of a target, as the source's summary sees it."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from skuda._constants import LABELLED_ROWS, ROWS_PER_CLASS, TARGET_ROWS
from skuda._features.arrays import Matrix
from skuda._features.blocks import by_rows, map_blocks, read_rows
from skuda._features.encoding import Encoded
from skuda._features.projection import Projection
from skuda._features.samples import Labelled, effective_size, find_copies, subsample
from skuda._features.threads import side_by_side
from skuda._features.views import Gaussians, class_moments
from skuda._inference.experts.neighbours import NeighbourGraph
from skuda._inference.shift.detection import Shift
from skuda._inference.source.summary import Summary
from skuda._model.repair import Repair
from skuda._model.source import SourceModel


class Target:
    """What is costly is computed when first asked for, as an unmoved target needs little."""

    def __init__(
        self,
        X: Matrix,
        source: SourceModel,
        summary: Summary,
        user_proba: np.ndarray | None = None,
        labelled: np.ndarray | None = None,
        labels: Sequence[Any] = (),
    ) -> None:
        """`user_proba` comes from a user's classifier, if that is the one adapted."""
        self.X, self.user_proba, self.labels = X, user_proba, labels
        self.source, self.summary, self.view = source, summary, source.view
        self.labelled = np.empty(0, int) if labelled is None else labelled
        n_rows, size = X.shape[0], max(TARGET_ROWS, ROWS_PER_CLASS * len(self.view.prior))
        drawn, chosen = subsample(n_rows, size, self.rng()), self._labels_in_use()
        self._sampled = np.union1d(drawn, chosen)
        # A row that is here for its label stands for itself alone, and a drawn one for several.
        counts = np.where(np.isin(self._sampled, chosen), len(drawn) / n_rows, 1)
        block = read_rows(X, self._sampled, "Xt")
        originals, self._numbers = find_copies(block)
        self.rows = self._sampled[originals]
        self.counts = np.bincount(self._numbers, counts).astype(np.float32)  # with their copies
        self.repair: Repair | None = None
        self._unrepaired: Self | None = None
        self._describe(block if len(originals) == len(counts) else block[originals])

    def _describe(self, block: Matrix) -> None:
        source, summary, self.block = self.source, self.summary, block
        self.scaled = by_rows(self.view.scaling, self.block)
        rows = by_rows(self.view.clip, self.scaled)
        along = by_rows(self.view.projection.along_axes, rows)
        # The space is the projection that both domains share, and the source's classes in it.
        self.space: tuple[Projection, Gaussians]
        self.space, self.built_in, shift = side_by_side(
            lambda: self.view.shared_with(self.scaled, self.rng(), along),
            lambda: by_rows(source.posterior, self.scaled, rows, along),
            lambda: summary.shift_test(rows, self.counts),
        )
        by_confidence = summary.confidence_test.p_value(self.built_in, self.counts)
        self.shift = Shift(min(shift.p_value, by_confidence), shift.size)
        self.unadapted = self.built_in if self.user_proba is None else self.user_proba[self.rows]

    def mended(self, repair: Repair) -> Self:
        """Return the rows repaired. A user's classifier read them broken, so it is left out."""
        twin = self.without_own_classifier()
        for name in ("column_moments", "Z", "graph"):
            vars(twin).pop(name, None)
        twin.repair, twin._unrepaired = repair, self
        twin._describe(by_rows(lambda part: repair(part, self.view), self.block))
        return twin

    @property
    def original(self) -> Self:
        """Return the rows as they came."""
        return self._unrepaired or self

    @property
    def is_denoised(self) -> bool:
        return self.repair is not None and self.repair.denoiser is not None

    def without_own_classifier(self) -> Self:
        """Return the same rows as the built-in source model sees them."""
        twin = copy.copy(self)
        twin.user_proba, twin.unadapted = None, self.built_in
        twin.summary = self.summary.without_own_classifier()
        return twin

    def rng(self) -> np.random.Generator:
        """Return a fresh generator, so that no result depends on what was asked for before."""
        return np.random.default_rng([self.summary.seed, 1])

    def locate_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where in the sample the labelled rows in use are, and which those are."""
        used = np.isin(self.labelled, self._labels_in_use())
        return self._numbers[np.searchsorted(self._sampled, self.labelled[used])], used

    def _labels_in_use(self) -> np.ndarray:
        if len(self.labelled) <= LABELLED_ROWS:
            return self.labelled
        codes = np.unique(self.labels, return_inverse=True)[1]
        everything = Labelled(self.labelled, codes, np.ones(len(codes), np.float32))
        return everything.sample(LABELLED_ROWS, np.random.default_rng(self.summary.seed)).rows

    def unadapted_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the unadapted probabilities of any rows, in the sample or not."""
        if (known := self.known_for_all()) is not None:
            return known[rows]

        def on_block(block: Matrix, _: np.ndarray) -> np.ndarray:
            mended = block if self.repair is None else self.repair(block, self.view)
            return self.source(self.view.scaling(mended))

        return np.vstack(map_blocks(on_block, self.X, "Xt", rows=rows))

    def known_for_all(self) -> np.ndarray | None:
        """Return the unadapted probabilities of every row, where they need no more work."""
        if self.user_proba is None and len(self._sampled) == self.X.shape[0]:
            return self.unadapted[self._numbers]
        return self.user_proba

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.counts @ values / self.counts.sum()

    @cached_property
    def chance(self) -> float:
        """Return the variance of a difference of the domains' means, if a row's variance is one."""
        return 1 / effective_size(self.counts) + 1 / self.summary.size

    @cached_property
    def unfamiliar(self) -> tuple[np.ndarray, dict[int, str]]:
        """Return the cells that stand in for new gaps and categories, and words by input column."""
        if isinstance(self.X, Encoded):
            return self.X.unfamiliar(self.rows, self.chance)
        return np.zeros((len(self.rows), 1), bool), {}

    @cached_property
    def column_moments(self) -> np.ndarray:
        """Return the scaled columns' means and variances, within the source's limits."""
        as_one_class = Labelled(self.rows, np.zeros(len(self.rows), int), self.counts)
        return np.vstack(class_moments(by_rows(self.view.clip, self.scaled), as_one_class))

    @cached_property
    def Z(self) -> np.ndarray:
        return by_rows(self.space[0], self.scaled)

    @cached_property
    def graph(self) -> NeighbourGraph:
        return NeighbourGraph(self.Z)
