"""The nearest-neighbour graph of one domain."""

import torch
from torch import Tensor
from torch.nn import functional as F

N_NEIGHBOURS = 8
# A link that is not returned usually leads from a rare class into a big one.
ONE_WAY_WEIGHT = 0.05


class NeighbourGraph:
    def __init__(self, Z: Tensor) -> None:
        directions = F.normalize(Z - Z.mean(0))
        own = torch.arange(len(Z), device=Z.device)
        nearest = []
        for rows in own.split(512):
            similarity = directions[rows] @ directions.T
            similarity.scatter_(1, rows[:, None], 2)  # each row is its own first neighbour
            nearest.append(similarity.topk(min(N_NEIGHBOURS + 1, len(Z))).indices)
        self.nearest = torch.cat(nearest)
        mutual = (self.nearest[self.nearest] == own[:, None, None]).any(2)
        self.weights = F.normalize(mutual.float().clamp(min=ONE_WAY_WEIGHT), p=1)

    def average(self, values: Tensor) -> Tensor:
        """Return each row's weighted mean over itself and its neighbours."""
        return F.embedding_bag(self.nearest, values, per_sample_weights=self.weights, mode="sum")

    def smooth(self, values: Tensor, reach: float = 0.55, hops: int = 3) -> Tensor:
        """Spread values along the links (Zhou et al. 2004)."""
        smoothed = values
        for _ in range(hops):
            smoothed = values.lerp(self.average(smoothed), reach)
        return smoothed

    def agreement(self, labels: Tensor) -> float:
        """Return how often neighbours share a label: 0 at chance, 1 always (Cohen's kappa)."""
        same = labels[self.nearest[:, 1:]] == labels[:, None]
        observed = (same * F.normalize(self.weights[:, 1:], p=1)).sum(1).mean()
        chance = (labels.bincount().float() / len(labels)).square().sum()
        return float((observed - chance) / (1 - chance + 1e-6))
