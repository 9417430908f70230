"""The experts and their weights where there are far more classes than trust was fitted to.

Each class then has few rows, whose clusters mislead, and a change of shares hardly moves the mean.
"""

import numpy as np

from skuda._constants import MANY_CLASSES_AS_IS
from skuda._features.arrays import as_shares
from skuda._inference.experts import recentre
from skuda._inference.gaussians import refit_gaussians, with_target_noise
from skuda._inference.target import Target
from skuda._inference.trust import read_doubts, vetoes
from skuda._threads import in_threads


def consult_and_weigh(
    target: Target, reweighted: np.ndarray, known_shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the probabilities of the first four `EXPERTS`, their weights, and the accuracy."""
    Z, graph, recentred = target.Z, target.graph, recentre(target, known_shares)
    classes = with_target_noise(target.space[1], Z, graph)
    gaussians = refit_gaussians(Z, classes, target.view.shares, recentred, known_shares)
    smoothed = in_threads(graph.smooth, (recentred, gaussians))
    experts = np.stack([target.as_is, reweighted, *smoothed])

    unadapted = (MANY_CLASSES_AS_IS, 0) if known_shares is None else (0, MANY_CLASSES_AS_IS)
    weights = np.array([*unadapted, 1, target.summary.rehearsal.cluster_likeness])
    lost = vetoes(target, read_doubts(target, experts))
    weights = as_shares(weights * np.exp(-lost)).astype(np.float32)
    # These experts are too alike for their consent to tell anything.
    return experts, weights, float(target.mean(np.tensordot(weights, experts, 1).max(axis=1)))
