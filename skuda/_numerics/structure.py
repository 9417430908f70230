"""Infer the target's classes from the source's classes and the target's own clusters.

docs/structure.md explains each step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from skuda._numerics import evidence
from skuda._numerics.discriminant import ClassModel, similarity
from skuda._numerics.domains import Domains
from skuda._numerics.label_shift import (
    fit_shifted_mixture,
    posterior_by_em,
    posterior_with_shares,
    shares_of,
)
from skuda._numerics.linalg import subsample
from skuda._numerics.logistic import fit_logistic
from skuda._numerics.neighbours import NeighbourGraph
from skuda._numerics.open_set import find_unknown

SAMPLE_ROWS = 6144  # of each domain, unless there are many classes
ROUNDS = 12


@dataclass(frozen=True)
class Structure:
    rows: Tensor  # a sample of the target
    proba: Tensor  # their class probabilities; with an open set, the last column is "unknown"
    witness: Tensor  # the same by the source's layout alone, as a second opinion

    def agreement(self, proba: Tensor) -> float:
        """Return the accuracy that predictions for the whole target would have, were this true."""
        return float(self.proba.gather(1, proba[self.rows].argmax(1, keepdim=True)).mean())


def infer_structure(
    data: Domains,
    generator: torch.Generator,
    known_shares: Tensor | None = None,
    open_set: bool = False,
) -> Structure:
    size = max(SAMPLE_ROWS, 20 * data.n_classes)
    rows = subsample(len(data.Zt), size, generator)
    data = data.sample(size, rows, generator)
    if not open_set:
        return Structure(rows, *_closed_set(data, known_shares))

    graph = NeighbourGraph(data.Zt)
    known = ~find_unknown(data.Zt, _source_model(data, graph), graph)
    opinions = data.Zt.new_zeros(2, len(rows), data.n_classes + 1)
    opinions[:, ~known, -1] = 1
    if known.any():
        shares = None if known_shares is None else F.normalize(known_shares[:-1] + 1e-9, 1, 0)
        opinions[:, known, :-1] = torch.stack(_closed_set(data.with_target(known), shares))
    return Structure(rows, *opinions)


def _closed_set(data: Domains, known_shares: Tensor | None) -> tuple[Tensor, Tensor]:
    """Blend three experts, each of which allows for more feature shift than the one before."""
    coef, intercept = fit_logistic(data.Zs, data.ys, data.n_classes, data.weights, C=10)
    log_likelihood = F.linear(data.Zt, coef, intercept) - data.source_shares.log()
    if known_shares is None:
        unadapted = posterior_by_em(log_likelihood)
    else:
        unadapted = posterior_with_shares(log_likelihood, known_shares)
    moved = evidence.features_moved(data, unadapted.argmax(1))
    if moved == 0:
        return unadapted, unadapted

    graph = NeighbourGraph(data.Zt)
    source = _source_model(data, graph)
    mixtures = fit_shifted_mixture(*source.project(data.Zt, source.axes()), known_shares)
    adapted = unadapted.lerp(mixtures[0], 0.25)
    if trust := evidence.classes_are_clusters(data):
        clustered = _follow_clusters(data, source, graph, mixtures.mean(0), known_shares)
        trust *= evidence.clusters_explain_more(
            graph, clustered.argmax(1), log_likelihood.argmax(1)
        )
        adapted = adapted.lerp(graph.smooth(clustered), trust)
    return unadapted.lerp(adapted, moved), unadapted.lerp(mixtures.mean(0), moved)


def _source_model(data: Domains, graph: NeighbourGraph) -> ClassModel:
    """Model the source's classes, and discount what varies between neighbours in the target."""
    source = ClassModel.from_labels(data.Zs, data.ys, data.n_classes, data.weights)
    noise = data.Zt - graph.average(data.Zt)
    noise = noise.T @ noise
    noise *= source.covariance.trace() / (noise.trace() + 1e-6)
    share = 0.4 * len(data.Zt) / (len(data.Zt) + 500)
    return ClassModel(source.means, source.covariance.lerp(noise, share))


def _follow_clusters(
    data: Domains,
    source: ClassModel,
    graph: NeighbourGraph,
    proba: Tensor,
    known_shares: Tensor | None,
) -> Tensor:
    """Let each class move on its own to where the target's rows gather, by annealed EM."""
    Zt, n_rows = data.Zt, len(data.Zt)
    axes = source.axes()
    source_rows, source_means = source.project(Zt, axes)
    gram = Zt.T @ Zt
    target_weight = min(0.9, n_rows / (n_rows + len(data.Zs) / 4))
    for done in range(1, ROUNDS + 1):
        progress = done / ROUNDS
        proba = graph.smooth(proba)
        counts = proba.sum(0)[:, None] + 1e-6
        means, shift = move_means(source.means, Zt, proba)
        sums = proba.T @ Zt
        target = ClassModel(
            means,
            source.covariance.lerp((gram - (sums / counts).T @ sums) / n_rows, target_weight),
        )
        by_target = similarity(*target.project(Zt, target.axes()))
        by_source = similarity(source_rows - shift @ axes, source_means)

        # Shares that come out nearly even probably are even. Then no class can be a piece of a
        # big one, so the clusters count for more and small classes are helped to grow.
        shares = shares_of(proba) if known_shares is None else known_shares
        evenness = _evenness(shares)
        scores = (1 + 0.65 * evenness) * 6.4 * by_target
        scores += (1 - 0.65 * evenness) * (12 - 9 * progress) * by_source
        scores *= (1 + 3 * progress) / 4
        if known_shares is None:
            proba = (scores + (0.65 - 1.8 * evenness) * shares.log()).softmax(1)
        else:
            proba = posterior_with_shares(scores, known_shares)
    return proba


def move_means(source_means: Tensor, Zt: Tensor, proba: Tensor) -> tuple[Tensor, Tensor]:
    """Return the target's class means, and the shift from the source that they have in common.

    A class with few rows in the target stays near its source mean plus the common shift,
    the more so under skew, where those rows may be strays from a big class.
    """
    counts = proba.sum(0)[:, None] + 1e-6
    # Squares, so that the doubt of many rows does not outweigh a rare class's few.
    seen = F.normalize(proba.square(), p=1, dim=0).T @ Zt
    present = counts / (counts + 1)
    shift = (present * (seen - source_means)).sum(0) / present.sum()
    anchor = 2 + 16 * (1 - _evenness(shares_of(proba)))  # in rows
    return (source_means + shift).lerp(seen, counts / (counts + anchor)), shift


def _evenness(shares: Tensor) -> Tensor:
    """Return 1 for equal shares, falling to 0 as they part. Two classes are even too easily."""
    divergence = torch.xlogy(shares, shares * len(shares)).sum()
    return (-divergence / 0.135).exp() * (len(shares) > 2)
