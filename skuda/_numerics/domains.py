"""Both domains after compression, on one device."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from skuda._numerics.linalg import class_sums, random_uniform


@dataclass(frozen=True)
class Domains:
    Zs: Tensor
    ys: Tensor  # 0 to n_classes - 1, each of which has a row
    weights: Tensor  # of the source rows, all positive
    Zt: Tensor  # no rows if there is no target
    n_classes: int

    @cached_property
    def source_shares(self) -> Tensor:
        return class_sums(self.weights, self.ys, self.n_classes) / self.weights.sum()

    def with_target(self, rows: Tensor) -> Self:
        return replace(self, Zt=self.Zt[rows])

    def sample(self, n_source: int, target_rows: Tensor, generator: torch.Generator) -> Self:
        """Keep the given target rows, and about `n_source` source rows spread over all classes.

        Each source row is weighted up by the chance it had of being left out.
        """
        if len(self.Zs) <= n_source:
            return self.with_target(target_rows)
        within_class = self.weights / (self.source_shares * self.weights.sum())[self.ys]
        chance = (within_class * max(20, n_source / self.n_classes)).clamp(max=1)
        rows = random_uniform(generator, len(self.Zs)) < chance
        weights = self.weights[rows] / chance[rows]
        return type(self)(
            self.Zs[rows], self.ys[rows], weights, self.Zt[target_rows], self.n_classes
        )
