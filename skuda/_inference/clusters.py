"""Let each class move on its own to where the target's rows gather, by annealed EM."""

import numpy as np
from scipy.special import xlogy

from skuda._constants import (
    CLUSTER_ANCHOR_ROWS,
    CLUSTER_STEPS,
    EVEN_WITHIN,
    FIRST_HEAT,
    LINE_SCALE,
    SHARES_POWER,
    SOFT_PRIOR,
    SOURCE_SHARPNESS,
    TARGET_SHARPNESS,
)
from skuda._features.arrays import softmax
from skuda._features.views import Gaussians
from skuda._inference.gaussians import (
    affordable,
    discriminant_axes,
    move_means,
    project,
    within_covariance,
)
from skuda._inference.neighbours import NeighbourGraph, directions
from skuda._inference.shares import shares_of, with_shares


def follow_clusters(
    Z: np.ndarray,
    source: Gaussians,
    n_source: float,
    graph: NeighbourGraph,
    proba: np.ndarray,
    known_shares: np.ndarray | None,
) -> np.ndarray:
    axes, gram = discriminant_axes(source), Z.T @ Z
    source_rows, source_means = project(Z, source.means, axes)
    target_weight = min(1 - SOFT_PRIOR, len(Z) / (len(Z) + n_source * FIRST_HEAT))
    n_steps = affordable(CLUSTER_STEPS, len(source.means))
    for done in range(1, n_steps + 1):
        proba = graph.smooth(proba)
        shares = shares_of(proba) if known_shares is None else known_shares
        anchor_rows, by_target, by_source, power = _settings(shares)
        means, shift = move_means(source.means, Z, proba, anchor_rows)
        change = within_covariance(Z, gram, proba) - source.covariance
        target = Gaussians(means, source.covariance + target_weight * change)

        warmed = (1 - FIRST_HEAT) * done / n_steps
        scores = by_target * _similarity(*project(Z, means, discriminant_axes(target)))
        scores += by_source * (1 - warmed) * _similarity(source_rows - shift @ axes, source_means)
        scores *= FIRST_HEAT + warmed
        if known_shares is None:
            proba = softmax(scores + power * np.log(shares))
        else:
            proba = with_shares(scores, known_shares)
    return graph.smooth(proba)


def _settings(shares: np.ndarray) -> list[float]:
    """Shares that come out nearly even probably are even. Two classes are even too easily.

    Then no class can be a piece of a big one, so the clusters count for more, and small classes
    are helped to grow.
    """
    divergence = float(xlogy(shares, shares * len(shares)).sum())
    evenness = float(np.exp(-divergence / EVEN_WITHIN)) * (len(shares) > 2)
    pairs = CLUSTER_ANCHOR_ROWS, TARGET_SHARPNESS, SOURCE_SHARPNESS, SHARES_POWER
    return [skewed + evenness * (even - skewed) for skewed, even in pairs]


def _similarity(rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the cosine, which is blind to how far a shift has shrunk the class contrasts."""
    if rows.shape[1] == 1:  # on a line a cosine is only a sign
        return -np.square(rows - means.T) / LINE_SCALE
    return directions(rows) @ directions(means).T
