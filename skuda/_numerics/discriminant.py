"""Classes as means with one shared covariance, and the space that best tells them apart."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from skuda._numerics.linalg import class_means, identity_like, orthonormal, with_ridge

SHRINKAGE = 0.5


@dataclass(frozen=True)
class ClassModel:
    means: Tensor
    covariance: Tensor

    @classmethod
    def from_labels(cls, Z: Tensor, labels: Tensor, n_classes: int, weights: Tensor) -> Self:
        means = class_means(Z, labels, n_classes, weights)
        residuals = (Z - means[labels]) * (weights / weights.sum()).sqrt()[:, None]
        return cls(means, residuals.T @ residuals)

    def axes(self) -> Tensor:
        """Return the linear discriminant's axes, along which a class has about unit variance."""
        # Where a class's rows are all alike, the covariance is only rounding error, of either sign.
        rounding = 2e-5 * float(self.means.square().sum(1).max())
        root = torch.linalg.cholesky(with_ridge(self.covariance, SHRINKAGE, rounding))
        n_classes, width = self.means.shape
        basis = identity_like(root)
        if n_classes <= width:
            contrasts = (self.means - self.means.mean(0)).T
            basis = orthonormal(torch.linalg.solve_triangular(root, contrasts, upper=False))
        return torch.linalg.solve_triangular(root.T, basis, upper=True)

    def project(self, Z: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows and the class means along the axes, centred between the classes."""
        means = self.means @ axes
        return Z @ axes - means.mean(0), means - means.mean(0)


def similarity(rows: Tensor, means: Tensor) -> Tensor:
    """Return the cosine, which is blind to how far a shift has shrunk the class contrasts."""
    if rows.shape[1] == 1:  # on a line a cosine is only a sign, so use the distance
        return -(rows - means.T).square() / 28
    return F.normalize(rows) @ F.normalize(means).T
