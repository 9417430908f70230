"""Label-free grounds, each from 0 to 1, for trusting the target's clusters over the source."""

import torch
from torch import Tensor

from skuda._numerics.domains import Domains
from skuda._numerics.linalg import class_means, class_sums
from skuda._numerics.neighbours import NeighbourGraph


def features_moved(data: Domains, predicted: Tensor) -> float:
    """Compare how far the predicted classes' means moved with how far the classes lie apart."""
    n_classes, ones = data.n_classes, torch.ones_like(data.Zt[:, 0])
    source = class_means(data.Zs, data.ys, n_classes, data.weights)
    target = class_means(data.Zt, predicted, n_classes, ones)
    n_source = class_sums(torch.ones_like(data.weights), data.ys, n_classes)
    n_target = class_sums(ones, predicted, n_classes)
    # Means of few rows differ by chance alone.
    variance = (data.Zs - source[data.ys]).square().sum(1) @ data.weights / data.weights.sum()
    by_chance = variance * (1 / n_source + 1 / n_target.clamp(min=1))
    moved = n_target @ ((target - source).square().sum(1) - by_chance) / len(ones)
    apart = source.var(0, correction=0).sum() + 1e-12
    return _ramp(float((moved.clamp(min=0) / apart).sqrt()), 0.2, 0.35)


def classes_are_clusters(data: Domains) -> float:
    """Measure how often neighbours in the source share their label."""
    # Sorted by class first, or classes that take turns could fall between the strides.
    rows = data.ys.argsort(stable=True)[:: max(1, len(data.Zs) // 1500)].sort().values
    return _ramp(NeighbourGraph(data.Zs[rows]).agreement(data.ys[rows]), 0.42, 0.55)


def clusters_explain_more(graph: NeighbourGraph, clustered: Tensor, unadapted: Tensor) -> float:
    """Measure how much more the target's neighbours agree. With no gain, clusters keep a say."""
    return max(_ramp(graph.agreement(clustered) - graph.agreement(unadapted), 0, 0.15), 1 / 3)


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)
