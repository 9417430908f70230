"""Estimate class shares from scores, or make scores meet known shares."""

import torch
from torch import Tensor

from skuda._numerics.linalg import identity_like


def shares_of(proba: Tensor, pseudo_count: float = 0.8) -> Tensor:
    counts = proba.sum(-2) + pseudo_count
    return counts / counts.sum(-1, keepdim=True)


def label_shares(labels: Tensor, n_classes: int) -> Tensor:
    return labels.bincount(minlength=n_classes).float() / len(labels)


def posterior_by_em(log_likelihood: Tensor) -> Tensor:
    """Alternate between posteriors and class shares (Saerens et al. 2002)."""
    proba = log_likelihood.softmax(1)
    for _ in range(20):
        proba = (log_likelihood + shares_of(proba).log()).softmax(1)
    return proba


def posterior_with_shares(log_likelihood: Tensor, shares: Tensor) -> Tensor:
    """Return posteriors with a bias per class that brings their mean towards `shares`."""
    bias = shares.log()
    for _ in range(5):
        found = (log_likelihood + bias).softmax(-1).mean(-2, keepdim=True)
        bias = bias + ((shares + 1e-6) / (found + 1e-6)).log()
    return (log_likelihood + bias).softmax(-1)


def fit_shifted_mixture(rows: Tensor, means: Tensor, known_shares: Tensor | None) -> Tensor:
    """Explain the target as the source's class means, moved and shrunk as one, in new shares.

    A Gaussian mixture whose means keep their layout cannot cut a big class into several, which is
    what tells label shift from feature shift. It is fitted by EM from two starts: the target's
    mean moved only because the shares did, and only because the features did. Returns both
    starts' posteriors.
    """
    n_rows, n_classes = len(rows), len(means)
    center = rows.mean(0)
    rows = rows - center
    scatter = rows.T @ rows / n_rows
    identity = identity_like(scatter)
    centers = 0.7 * torch.stack([means - center, means])
    centers[0] -= 0.3 * center
    covariance = (scatter.diagonal().mean() / 2 + 1e-6) * identity.expand(2, -1, -1)
    shares = rows.new_ones(2, n_classes)
    for _ in range(10):
        slopes = torch.linalg.solve(covariance, centers.mT)
        log_likelihood = (rows @ slopes - (slopes * centers.mT).sum(1, keepdim=True) / 2) / 0.9
        if known_shares is None:
            proba = (log_likelihood + shares.log()[:, None]).softmax(2)
        else:
            proba = posterior_with_shares(log_likelihood, known_shares)
        shares = shares_of(proba, 0.3)

        mass, moments = proba.mean(1)[..., None], proba.mT @ rows / n_rows
        layout = means - mass.mT @ means
        size = (moments * layout).sum((1, 2)) / ((mass * layout.square()).sum((1, 2)) + 1e-9)
        centers = size.clamp(min=0.1)[:, None, None] * layout
        explained = moments.mT @ centers
        full = scatter - explained - explained.mT + (mass * centers).mT @ centers
        variance = full.diagonal(dim1=1, dim2=2).mean(1).abs()[:, None, None] + 1e-4
        covariance = (variance * identity).lerp(full, 0.9 * n_rows / (n_rows + 10 * n_classes))
    return proba
