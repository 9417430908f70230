"""The mixture of experts with which a monitor predicts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skuda._constants import COLUMN_ROWS, FEWEST_ROWS, POOLED_ROWS
from skuda._core.base import BaseAdapter
from skuda._features.arrays import Matrix, normalised
from skuda._features.blocks import by_rows
from skuda._features.projection import Projection
from skuda._features.samples import subsample
from skuda._inference.infer import Inference
from skuda._inference.target import Target
from skuda._model.model import Model
from skuda._model.parts import KernelRegression
from skuda._model.repair import Repair
from skuda._workflow.adapt import adapted_to
from skuda._workflow.monitor.learners import Learners, fit_residuals, stacking_weights
from skuda._workflow.monitor.records import EXPERTS, Pool, Stream, in_classes

REACH = 3  # times the source's range, as a stream drifts beyond it


@dataclass(frozen=True)
class Learnt:
    """What the labels have taught, as plain arrays."""

    weights: np.ndarray
    residuals: KernelRegression | None = None
    learners: Learners | None = None


@dataclass(frozen=True)
class Experts:
    classes: np.ndarray
    given: BaseAdapter
    adapted: BaseAdapter
    learnt: Learnt

    @classmethod
    def fit(cls, given: BaseAdapter, stream: Stream, plain: Inference | None = None) -> Self:
        """`plain` is the inference of the pool, if that is at hand and the pool has no labels."""
        memory = stream.fair_labels()
        found = cls(stream.classes, given, given, Learnt(stacking_weights(memory)))
        if (pool := stream.pool) is None:
            return found
        target = _pooled_target(given, stream) if plain is None else plain.target.original
        if is_adapted := pool.X.shape[0] >= _rows_to_overrule(given, pool):
            found = replace(found, adapted=adapted_to(given, target, plain))
        if not memory:
            return found
        # A newly adapted model has learnt the latest batch's labels.
        earlier = [each for each in memory if each.number < stream.n_batches - is_adapted]
        rows = subsample(pool.X.shape[0], COLUMN_ROWS[1], target.rng())
        center = found.features(pool.X, rows).mean(axis=0)
        learnt = Learnt(
            found.learnt.weights,
            fit_residuals(earlier, stream.classes) if earlier else None,
            Learners.fit(memory, center, given._seed),
        )
        return replace(found, learnt=learnt)

    def features(self, X: Matrix, rows: np.ndarray | None = None) -> np.ndarray:
        source, repair = self.given._model.source, self.adapted._model.repair
        assert source is not None
        if repair is not None:  # what passes for noise may be a new class
            repair = replace(repair, denoiser=None)
        own = source.view.projection
        projection = Projection(REACH * own.low, REACH * own.high, own.axes)
        return Model(0, source, None, projection, repair=repair).features(X, "X", rows)

    def __call__(self, X: Matrix, user_proba: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows' features, and probabilities by expert, row and class."""
        given, adapted = (
            in_classes(
                model._by_class(model._proba(X, user_proba, "X")), model.classes_, self.classes
            )
            for model in (self.given, self.adapted)
        )
        Z, residuals, learners = self.features(X), self.learnt.residuals, self.learnt.learners
        proba = np.stack([given, *[adapted] * (len(EXPERTS) - 1)])
        if learners is not None:
            own = by_rows(lambda part: learners(part).swapaxes(0, 1), Z).swapaxes(0, 1)
            own = in_classes(own, learners.classes, self.classes)
            # Only the learners know a new class, and they can tell it from the classes with labels.
            new = own.mean(axis=0) * ~np.isin(self.classes, self.given.classes_)
            new *= (adapted @ np.isin(self.classes, learners.classes))[:, None]
            proba = new + (1 - new.sum(axis=1, keepdims=True)) * proba
            proba[-len(own) :] = own
        if residuals is not None:
            corrected = proba[EXPERTS.index("corrected")]
            corrected += by_rows(residuals, Z, width=len(residuals.centers))
            corrected[:] = normalised(corrected.clip(min=1e-6))
        return Z, proba


def _rows_to_overrule(given: BaseAdapter, pool: Pool) -> int:
    """A model that has followed a large target's move would lose by starting anew from few rows."""
    term, repair = given._model.source_term, given._model.repair or Repair()
    if (term is None or term.weight < 1) and repair.rescaled == pool.rescaled:
        return min(len(given.target_proba_), POOLED_ROWS)
    return FEWEST_ROWS


def _pooled_target(given: BaseAdapter, stream: Stream) -> Target:
    pool, source, summary = stream.pool, given._model.source, given._summary
    assert pool is not None
    assert source is not None
    assert summary is not None
    rows, labels = np.empty(0, int), []
    if (latest := stream.records[-1:]) and latest[0].number == stream.n_batches - 1:
        rows, labels = (
            latest[0].rows + pool.X.shape[0] - len(latest[0].Z),
            latest[0].labels.tolist(),
        )
    return Target(pool.X, source, summary, pool.user_proba, rows, labels)
