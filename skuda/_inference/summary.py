"""Everything that is kept of the source. Its size is bounded, and it holds no row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skuda._constants import CLUSTERED, COMPONENTS, REHEARSAL_ROWS, SOURCE_ROWS, SOURCE_VALUES
from skuda._features.arrays import Matrix, as_shares
from skuda._features.blocks import read_rows, stays_sparse
from skuda._features.projection import eigh
from skuda._features.samples import Labelled, effective_size, find_copies
from skuda._features.views import Gaussians, describe_source
from skuda._inference.clusters import follow_clusters
from skuda._inference.gaussians import refit_gaussians, with_target_noise
from skuda._inference.mixture import fit_shifted_mixture
from skuda._inference.neighbours import NeighbourGraph
from skuda._inference.novelty import Matches, rehearse_hiding
from skuda._inference.shift import ShiftTest, fit_shift_test
from skuda._inference.source_model import fit_source_model
from skuda._model.source import SourceModel, source_inputs


@dataclass(frozen=True)
class Rehearsal:
    """How the experts did from one half of the source to the other."""

    recentred: float  # each expert's accuracy, less the source model's
    gaussians: float
    clusters: float
    clustered: float  # how often neighbours share their label, as a kappa
    least_match: float  # below which a row is more like a hidden class's than a known one's

    @property
    def cluster_likeness(self) -> float:
        """Return 0 for classes that overlap, rising to 1 for classes that are clusters."""
        return float(np.interp(self.clustered, CLUSTERED, (0, 1)))


@dataclass(frozen=True)
class Summary:
    """With the source model, this is all that inferring a target needs."""

    seed: int
    size: float  # effective rows
    accuracy: float  # out of fold
    confidence: float
    shift_test: ShiftTest
    rehearsal: Rehearsal
    built_in: tuple[float, float]  # the same accuracy and confidence, of the built-in source model

    def without_own_classifier(self) -> Self:
        """Return the summary as it would be had the user given no classifier."""
        old, ahead = self.rehearsal, self.rehearsal.recentred
        new = replace(
            old, recentred=0, gaussians=old.gaussians - ahead, clusters=old.clusters - ahead
        )
        return replace(self, accuracy=self.built_in[0], confidence=self.built_in[1], rehearsal=new)


def sample_source(
    Xs: Matrix, source: Labelled, rng: np.random.Generator
) -> tuple[Labelled, Matrix]:
    """Return a bounded sample without copies, in the source's class shares, and its values."""
    size = int(np.clip(SOURCE_VALUES // Xs.shape[1], *SOURCE_ROWS))
    # A wide sparse row is cheap and says little, so take more of them.
    sample = source.sample(size * (4 if stays_sparse(Xs) else 1), rng)
    block = read_rows(Xs, sample.rows, "Xs")
    originals, numbers = find_copies(block, sample.codes)
    if len(originals) == len(numbers):
        return sample, block
    weights = np.bincount(numbers, sample.weights).astype(np.float32)
    return Labelled(sample.rows[originals], sample.codes[originals], weights), block[originals]


def summarise(
    block: Matrix, sample: Labelled, seed: int, given: np.ndarray | None = None
) -> tuple[SourceModel, Summary]:
    """`given` is the out-of-fold probabilities of a user's classifier, if that is adapted."""
    rng = np.random.default_rng(seed)
    view, scaled = describe_source(block, sample, rng)
    # Weights would undo what sampling did for a rare class, so the members learn from the rows.
    drawn = as_shares(1 / np.bincount(sample.codes, sample.within_class**2)).astype(np.float32)
    model, own = fit_source_model(view, scaled, sample.in_shares(drawn), rng)
    proba = own if given is None else given
    return model, Summary(
        seed,
        effective_size(sample.weights),
        *_record(proba, sample),
        fit_shift_test(view.clip(scaled), sample, rng),
        _rehearse(model, scaled, sample, own, proba, rng),
        _record(own, sample),
    )


def _rehearse(
    model: SourceModel,
    scaled: Matrix,
    sample: Labelled,
    own: np.ndarray,
    proba: np.ndarray,
    rng: np.random.Generator,
) -> Rehearsal:
    """An expert that cannot label one half of the source from the other earns little trust."""
    numbered = Labelled(np.arange(len(proba)), sample.codes, sample.weights)
    few = numbered.sample(2 * REHEARSAL_ROWS, rng)
    order = np.lexsort((rng.random(len(few.codes)), few.codes))
    is_first = np.arange(len(order)) % 2 == 0
    is_alone = np.bincount(few.codes)[few.codes[order]] == 1
    first, second = few.take(order[is_first | is_alone]), few.take(order[~is_first])
    known, Z = (source_inputs(model.view, scaled[half.rows])[1] for half in (first, second))
    if Z.shape[1] > COMPONENTS:
        axes = eigh(known.T @ known + Z.T @ Z)[1][:, -COMPONENTS:]
        known, Z = known @ axes, Z @ axes

    means, graph = first.class_means(known), NeighbourGraph(Z)
    residuals = (known - means[first.codes]) * np.sqrt(as_shares(first.weights))[:, None]
    classes = Gaussians(means, residuals.T @ residuals)
    least_match = rehearse_hiding(Matches(Z, classes, graph), second.codes)
    classes = with_target_noise(classes, Z, graph)
    mixture = fit_shifted_mixture(Z, classes, None)
    experts = (
        own[second.rows],
        refit_gaussians(Z, classes, sample.shares, proba[second.rows], None),
        follow_clusters(Z, classes, len(known), graph, mixture, None),
    )
    to_beat = _accuracy(proba[second.rows], second)
    recentred, gaussians, clusters = (_accuracy(found, second) - to_beat for found in experts)
    return Rehearsal(recentred, gaussians, clusters, graph.agreement(second.codes), least_match)


def _record(proba: np.ndarray, rows: Labelled) -> tuple[float, float]:
    return _accuracy(proba, rows), float(np.average(proba.max(axis=1), weights=rows.weights))


def _accuracy(proba: np.ndarray, rows: Labelled) -> float:
    return float(np.average(proba.argmax(axis=1) == rows.codes, weights=rows.weights))
