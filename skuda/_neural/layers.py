"""Layers that draw from a fit's own generator, where torch's would use the global one."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skuda._neural.domains import random_uniform


class Linear(nn.Module):
    def __init__(self, n_in: int, n_out: int, generator: torch.Generator) -> None:
        super().__init__()
        weight = (2 * random_uniform(generator, n_out, n_in) - 1) * n_in**-0.5
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(weight.new_zeros(n_out))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Hidden(nn.Module):
    """Fully connected layers of the given widths, each followed by ReLU and dropout."""

    def __init__(self, widths: Sequence[int], dropout: float, generator: torch.Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(a, b, generator) for a, b in pairwise(widths))
        self.dropout, self.generator = dropout, generator

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x).relu_()
            if self.training and self.dropout:
                kept = random_uniform(self.generator, *x.shape).ge_(self.dropout)
                x = x * kept.div_(1 - self.dropout)
        return x


def perceptron(n_in: int, n_hidden: int, n_out: int, generator: torch.Generator) -> nn.Module:
    return nn.Sequential(Hidden([n_in, n_hidden], 0, generator), Linear(n_hidden, n_out, generator))


def reverse_gradient(x: Tensor, weight: float) -> Tensor:
    """Return `x`, and send back its gradient times `-weight` (Ganin et al. 2016)."""
    return x.detach().lerp(x, -weight)
