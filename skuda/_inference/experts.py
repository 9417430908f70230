"""Opinions on a target whose features have moved, each of which is right somewhere."""

import numpy as np
from scipy import sparse

from skuda._features.scaling import clipped
from skuda._inference.clusters import follow_clusters
from skuda._inference.gaussians import refit_gaussians, with_target_noise
from skuda._inference.mixture import fit_shifted_mixture
from skuda._inference.shares import with_shares
from skuda._inference.target import Target
from skuda._model.parts import floored_log

EXPERTS = "as_is", "reweighted", "recentred", "gaussians", "clusters", "refined"


def consult_experts(
    target: Target, reweighted: np.ndarray, known_shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities by expert, row and class, in the order of `EXPERTS`.

    Also return the shifted mixture's, from which some of them start.
    """
    Z, graph, source_shares = target.Z, target.graph, target.view.shares
    classes = with_target_noise(target.space[1], Z, graph)
    mixture = fit_shifted_mixture(Z, classes, known_shares)

    if known_shares is None:
        unadapted, recentred = target.as_is, _recentre(target, source_shares)
    else:
        logits = floored_log(_recentre(target, known_shares))
        unadapted, recentred = reweighted, with_shares(logits, known_shares)
    start = (unadapted + recentred + mixture) / 3
    gaussians = refit_gaussians(Z, classes, source_shares, start, known_shares)
    # From the mixture, clusters can undo a wrong source model; from these, they only refine it.
    clusters, refined = (
        follow_clusters(Z, classes, target.summary.size, graph, start, known_shares)
        for start in (mixture, (unadapted + recentred + gaussians) / 3)
    )
    smoothed = map(graph.smooth, (recentred, gaussians))
    return np.stack([target.as_is, reweighted, *smoothed, clusters, refined]), mixture


def _recentre(target: Target, shares: np.ndarray) -> np.ndarray:
    """Apply the source model to the target, moved to where the source would be in these shares."""
    if sparse.issparse(target.scaled):  # an offset would fill it
        return target.source(target.scaled)
    projection = target.space[0]
    mean = clipped(target.scaled, projection.low, projection.high).mean(axis=0)
    return target.source(target.scaled - (mean - shares @ target.view.means))
