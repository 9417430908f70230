"""Small pieces of linear algebra and sampling that several modules need."""

import torch
from torch import Tensor


def eigh(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return a small symmetric matrix's eigenvalues, largest first, and its eigenvectors."""
    # On the host, since not every device has this solver or float64.
    values, vectors = torch.linalg.eigh(matrix.cpu().double())
    return values.flip(0).float().to(matrix.device), vectors.flip(1).float().to(matrix.device)


def orthonormal(columns: Tensor) -> Tensor:
    """Return an orthonormal basis of the columns' span; one zero column if they span nothing."""
    values, vectors = eigh(columns.T @ columns)
    rank = int((values > 1e-6 * values[0] + 1e-12).sum())
    if rank == 0:
        return torch.zeros_like(columns[:, :1])
    return columns @ (vectors[:, :rank] * values[:rank].rsqrt())


def covariance_power(covariance: Tensor, power: float, shrinkage: float) -> Tensor:
    values, vectors = eigh(with_ridge(covariance, shrinkage))
    return (vectors * values.pow(power)) @ vectors.T


def with_ridge(covariance: Tensor, shrinkage: float, least: float = 0) -> Tensor:
    """Add a share of the mean variance to every variance."""
    ridge = (shrinkage * covariance.diagonal().mean()).clamp(min=least) + 1e-7
    return covariance + ridge * identity_like(covariance)


def identity_like(matrix: Tensor) -> Tensor:
    return torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def class_sums(values: Tensor, labels: Tensor, n_classes: int) -> Tensor:
    totals = values.new_zeros(n_classes, *values.shape[1:])
    # index_add_ sums in a random order on CUDA; this way a seed gives the same model twice.
    if values.is_cuda:
        return totals.index_put_((labels,), values, accumulate=True)
    return totals.index_add_(0, labels, values)


def class_means(Z: Tensor, labels: Tensor, n_classes: int, weights: Tensor) -> Tensor:
    totals = class_sums(weights, labels, n_classes).clamp(min=1e-30)
    return class_sums(Z * (weights / totals[labels])[:, None], labels, n_classes)


def subsample(n_rows: int, size: int, generator: torch.Generator) -> Tensor:
    """Return the positions of at most `size` distinct rows, in order."""
    if n_rows <= size:
        return torch.arange(n_rows, device=generator.device)
    return torch.randperm(n_rows, generator=generator, device=generator.device)[:size].sort().values


def random_normal(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device, dtype=torch.float32)


def random_uniform(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device, dtype=torch.float32)
