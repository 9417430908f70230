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

EXPERTS = "as_is", "reweighted", "recentred", "gaussians", "clusters"


def consult_experts(
    target: Target, reweighted: np.ndarray, known_shares: np.ndarray | None
) -> np.ndarray:
    """Return probabilities by expert, row and class, in the order of `EXPERTS`."""
    Z, graph, source_shares = target.Z, target.graph, target.view.shares
    classes = with_target_noise(target.space[1], Z, graph)
    mixture = fit_shifted_mixture(Z, classes, known_shares)

    if known_shares is None:
        recentred = _recentre(target, source_shares)
        start = (target.as_is + recentred + mixture) / 3
    else:
        recentred = with_shares(floored_log(_recentre(target, known_shares)), known_shares)
        start = (reweighted + recentred + mixture) / 3
    gaussians = refit_gaussians(Z, classes, source_shares, start, known_shares)
    clusters = follow_clusters(Z, classes, target.summary.size, graph, mixture, known_shares)
    return np.stack([target.as_is, reweighted, recentred, gaussians, clusters])


def _recentre(target: Target, shares: np.ndarray) -> np.ndarray:
    """Apply the source model to the target, moved to where the source would be in these shares."""
    if sparse.issparse(target.scaled):  # an offset would fill it
        return target.source(target.scaled)
    projection = target.space[0]
    mean = clipped(target.scaled, projection.low, projection.high).mean(axis=0)
    return target.source(target.scaled - (mean - shares @ target.view.means))
