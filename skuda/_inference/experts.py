"""Opinions on a target whose features have moved, each of which is right somewhere."""

from functools import partial

import numpy as np
from scipy import sparse

from skuda._features.blocks import by_rows
from skuda._features.scaling import clipped
from skuda._inference.clusters import follow_clusters
from skuda._inference.gaussians import refit_gaussians, with_target_noise
from skuda._inference.mixture import fit_shifted_mixture
from skuda._inference.shares import mean_opinion, with_shares
from skuda._inference.target import Target
from skuda._model.parts import floored_log
from skuda._threads import in_threads, side_by_side

EXPERTS = "as_is", "reweighted", "recentred", "gaussians", "clusters", "refined"


def consult_experts(
    target: Target, reweighted: np.ndarray, known_shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities by expert, row and class, in the order of `EXPERTS`.

    Also return the shifted mixture's, from which some of them start.
    """
    Z, graph, source_shares = target.Z, target.graph, target.view.shares
    classes = with_target_noise(target.space[1], Z, graph)
    mixture, recentred = side_by_side(
        lambda: fit_shifted_mixture(Z, classes, known_shares),
        partial(recentre, target, known_shares),
    )
    unadapted = target.as_is if known_shares is None else reweighted

    def follow(start: np.ndarray) -> np.ndarray:
        return follow_clusters(Z, classes, target.summary.size, graph, start, known_shares)

    def refit_and_refine() -> tuple[np.ndarray, np.ndarray]:
        start = mean_opinion(unadapted, recentred, mixture)
        gaussians = refit_gaussians(Z, classes, source_shares, start, known_shares)
        return gaussians, follow(mean_opinion(unadapted, recentred, gaussians))

    # From the mixture, clusters can undo a wrong source model; from the rest, they only refine it.
    clusters, (gaussians, refined) = side_by_side(lambda: follow(mixture), refit_and_refine)
    smoothed = in_threads(graph.smooth, (recentred, gaussians))
    return np.stack([target.as_is, reweighted, *smoothed, clusters, refined]), mixture


def recentre(target: Target, known_shares: np.ndarray | None) -> np.ndarray:
    """Apply the source model to the target, moved to where the source would be in its shares."""
    if sparse.issparse(target.scaled):  # an offset would fill it
        proba = target.built_in
    else:
        projection, view = target.space[0], target.view
        mean = clipped(target.scaled, projection.low, projection.high).mean(axis=0)
        offset = mean - (view.shares if known_shares is None else known_shares) @ view.means
        proba = by_rows(lambda rows: target.source(rows - offset), target.scaled)
    return proba if known_shares is None else with_shares(floored_log(proba), known_shares)
