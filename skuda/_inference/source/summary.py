"""Everything that is kept of the source. Its size is bounded, and it holds no row."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from skuda._constants import SOURCE_ROWS, SOURCE_VALUES
from skuda._features.arrays import Matrix, normalised
from skuda._features.blocks import read_rows, stays_sparse
from skuda._features.samples import Labelled, effective_size, find_copies, row_budget
from skuda._features.threads import side_by_side
from skuda._features.views import describe_source
from skuda._inference.shift.detection import (
    ConfidenceTest,
    ShiftTest,
    fit_confidence_test,
    fit_shift_test,
)
from skuda._inference.source.cross_validation import CrossValidation, Holdout
from skuda._inference.source.ensemble import combine_members, member_jobs
from skuda._inference.source.marginals import Marginals, column_quantiles, score_moments
from skuda._model.source import SourceModel, at_unit_length


@dataclass(frozen=True)
class Summary:
    """With the source model, this is all that inferring a target needs."""

    seed: int
    size: float  # effective rows
    accuracy: float  # out of fold
    confidence: float
    shift_test: ShiftTest
    confidence_test: ConfidenceTest
    cross_validation: CrossValidation
    built_in: tuple[float, float]  # the same accuracy and confidence, of the built-in source model
    marginals: Marginals | None = None  # None for a wide sparse source, and in format 2
    score_moments: np.ndarray | None = None  # out of fold; None in format 2

    def without_own_classifier(self) -> Self:
        """Return the summary as it would be had the user given no classifier."""
        old, ahead = self.cross_validation, self.cross_validation.recentred
        new = replace(
            old, recentred=0, gaussians=old.gaussians - ahead, clusters=old.clusters - ahead
        )
        return replace(
            self,
            score_moments=None if ahead else self.score_moments,
            accuracy=self.built_in[0],
            confidence=self.built_in[1],
            cross_validation=new,
        )


def sample_source(
    Xs: Matrix, source: Labelled, rng: np.random.Generator
) -> tuple[Labelled, Matrix]:
    """Return a bounded sample without copies, in the source's class shares, and its values."""
    size = row_budget(Xs, SOURCE_VALUES, SOURCE_ROWS)
    # A wide sparse row is cheap and says little, so take more of them.
    sample = source.sample(size * (4 if stays_sparse(Xs) else 1), rng)
    block = read_rows(Xs, sample.rows, "Xs")
    originals, numbers = find_copies(block, sample.codes)
    if len(originals) == len(numbers):
        return sample, block
    weights = np.bincount(numbers, sample.weights).astype(np.float32)
    return Labelled(sample.rows[originals], sample.codes[originals], weights), block[originals]


def summarise(
    block: Matrix, sample: Labelled, seed: int, user_proba: np.ndarray | None = None
) -> tuple[SourceModel, Summary]:
    """`user_proba` is the out-of-fold probabilities of a user's classifier, if that is adapted."""
    rng = np.random.default_rng(seed)
    view, scaled, rows, Z, variances = describe_source(block, sample, rng)
    directions = at_unit_length(Z, rows)
    # Weights would undo what sampling did for a rare class, so the members learn from the rows.
    drawn = sample.reweighted(normalised(sample.class_sizes).astype(np.float32))
    *members, holdout = side_by_side(
        *member_jobs(view, scaled, rows, Z, directions, drawn, rng),
        partial(Holdout, directions, sample, *rng.spawn(1)),
    )

    def combine() -> tuple[SourceModel, np.ndarray, np.ndarray, CrossValidation]:
        model, own = combine_members(view, members, drawn)
        proba = own if user_proba is None else user_proba
        return model, own, proba, holdout.cross_validation(own, proba)

    (model, own, proba, cross_validation), shift_test, marginals = side_by_side(
        combine,
        partial(fit_shift_test, rows, sample, *rng.spawn(1)),
        lambda: None if stays_sparse(block) else Marginals(column_quantiles(block), variances),
    )
    return model, Summary(
        seed,
        effective_size(sample.weights),
        *_record(proba, sample),
        shift_test,
        fit_confidence_test(own, sample),
        cross_validation,
        _record(own, sample),
        marginals,
        score_moments(proba, sample),
    )


def _record(proba: np.ndarray, rows: Labelled) -> tuple[float, float]:
    return rows.accuracy_of(proba), float(np.average(proba.max(axis=1), weights=rows.weights))
