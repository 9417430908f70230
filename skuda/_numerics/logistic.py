"""Multinomial logistic regression on the device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from skuda._numerics.linalg import eigh


def fit_logistic(
    Z: Tensor, labels: Tensor, n_classes: int, weights: Tensor, C: float
) -> tuple[Tensor, Tensor]:
    """Return the coefficients (classes by features) and intercepts. `C` is scikit-learn's."""
    weights, penalty = weights / weights.sum(), 1 / (C * len(Z))
    center = weights @ Z
    Z = Z - center
    # In coordinates where the loss curves about equally, L-BFGS needs few iterations.
    variances, vectors = eigh((Z.T * weights) @ Z)
    basis = vectors * (0.1 * variances.clamp(min=0) / n_classes + penalty).rsqrt()
    solution = Z.new_zeros(n_classes, Z.shape[1] + 1, requires_grad=True)

    def unpack() -> tuple[Tensor, Tensor]:
        return solution[:, :-1] @ basis.T, 5 * solution[:, -1]

    def objective() -> Tensor:
        solution.grad = None
        coef, intercept = unpack()
        losses = F.cross_entropy(F.linear(Z, coef, intercept), labels, reduction="none")
        loss = weights @ losses + penalty / 2 * coef.square().sum()
        loss.backward()
        return loss

    torch.optim.LBFGS([solution], max_iter=20, line_search_fn="strong_wolfe").step(objective)
    coef, intercept = (part.detach() for part in unpack())
    return coef, intercept - coef @ center
