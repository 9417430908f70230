"""Transport plans between two sets of rows, by POT's solvers."""

import numpy as np

from skuda._features.arrays import one_hot, squared_distances
from skuda._features.projection import orthonormal

# exp(-cost / reg) is kept above exp(-MAX_EXPONENT), so that it cannot underflow to zero.
MAX_EXPONENT = 200


def domain_offset(Zt: np.ndarray, class_means: np.ndarray) -> np.ndarray:
    """Return the part of the target's move that no change of class shares could explain.

    Left in, it makes the few source rows that lie its way the nearest to every target row.
    """
    center = class_means.mean(axis=0)
    basis, move = orthonormal((class_means - center).T), Zt.mean(axis=0) - center
    return move - basis @ (basis.T @ move)


def scaled_cost(Zs: np.ndarray, Zt: np.ndarray) -> np.ndarray:
    """Return squared distances that start at zero and have a median of about one."""
    cost = squared_distances(Zs, Zt)
    cost -= cost.min()
    cost /= max(np.median(cost[:: max(1, len(cost) // 256)]), 1e-3 * cost.max() + 1e-12)
    # Every target row must receive its mass, so its column may shift without changing the plan.
    cost -= cost.min(axis=0)
    return cost.astype(float)


def transport_plan(
    cost: np.ndarray,
    source_mass: np.ndarray,
    labels: np.ndarray,
    *,
    solver: str,
    reg: float,
    reg_class: float,
    reg_source: float,
) -> np.ndarray:
    """Return the mass that each source row sends to each target row. Overwrites `cost`."""
    import ot  # slow to import, and only this method needs it

    target_mass = ot.unif(cost.shape[1])
    if solver == "exact":
        return ot.emd(source_mass, target_mass, cost, numItermax=100 * cost.size)

    def sinkhorn(cost: np.ndarray) -> np.ndarray:
        # With both marginals fixed, shifting a row or a column leaves the plan as it is.
        cost = cost - cost.min(axis=1, keepdims=True)
        cost -= cost.min(axis=0)
        np.minimum(cost, MAX_EXPONENT * reg, out=cost)
        return ot.sinkhorn(
            source_mass, target_mass, cost, reg, numItermax=200, stopThr=1e-5, warn=False
        )

    if solver == "unbalanced":  # the source's marginal is only a KL penalty, so shares can give way
        np.minimum(cost, MAX_EXPONENT * reg, out=cost)
        plan = ot.sinkhorn_unbalanced(
            source_mass, target_mass, cost, reg, (reg_source, np.inf), numItermax=100, stopThr=1e-4
        )
    else:
        plan = sinkhorn(cost)
    if solver == "class_regularized":
        # Courty et al. 2017: the penalty sums sqrt(mass from class c to row j), and each round
        # adds its slope to the cost.
        members = np.eye(labels.max() + 1)[labels]
        for _ in range(4):
            slope = 0.5 / np.sqrt(members.T @ plan + 1e-3)
            plan = sinkhorn(cost + reg_class * slope[labels])
    arrived = plan.sum(axis=0) / target_mass
    if not (np.isfinite(arrived).all() and arrived.min() > 1e-3):
        raise ValueError(f"The {solver} solver lost mass at reg={reg}. Raise reg, or use 'exact'.")
    return plan


def carry_labels(plan: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the share of each target row's mass that came from each class."""
    return plan.T @ one_hot(labels, n_classes) / plan.sum(axis=0)[:, None]
