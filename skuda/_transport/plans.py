"""Transport plans between two sets of rows, by POT's solvers."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# exp(-cost / reg) is kept above exp(-MAX_EXPONENT), so that it cannot underflow to zero.
MAX_EXPONENT = 200


def scaled_cost(Zs: Tensor, Zt: Tensor) -> np.ndarray:
    """Return squared distances that start at zero and have a median of about one."""
    cost = torch.cdist(Zs, Zt).square_()
    cost -= cost.min()
    cost /= cost[:: max(1, len(cost) // 256)].median().clamp(min=1e-3 * cost.max() + 1e-12)
    # Every target row must receive its mass, so its column may shift without changing the plan.
    cost -= cost.amin(0)
    return cost.cpu().double().numpy()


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
    if solver != "unbalanced":
        cost -= cost.min(axis=1, keepdims=True)
    np.minimum(cost, MAX_EXPONENT * reg, out=cost)
    if solver == "sinkhorn":
        plan = ot.sinkhorn(source_mass, target_mass, cost, reg, stopThr=1e-5, warn=False)
    elif solver == "class_regularized":  # Courty et al. 2017, with the l_p-l_1 group penalty
        plan = ot.da.sinkhorn_lpl1_mm(
            source_mass, labels, target_mass, cost, reg, reg_class, numItermax=5, stopInnerThr=1e-5
        )
    else:  # the source's marginal is only a KL penalty, so its class shares can give way
        plan = ot.sinkhorn_unbalanced(
            source_mass, target_mass, cost, reg, (reg_source, np.inf), numItermax=100, stopThr=1e-4
        )
    arrived = plan.sum(axis=0) / target_mass
    if not (np.isfinite(arrived).all() and arrived.min() > 1e-3):
        raise ValueError(f"The {solver} solver lost mass at reg={reg}. Raise reg, or use 'exact'.")
    return plan


def carry_labels(plan: np.ndarray, labels: Tensor, n_classes: int) -> Tensor:
    """Return the share of each target row's mass that came from each class."""
    columns = torch.from_numpy(plan / plan.sum(axis=0)).float().to(labels.device)
    return columns.T @ F.one_hot(labels, n_classes).float()
