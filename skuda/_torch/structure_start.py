"""Teach the target encoder the target's structure, with the source's true labels alone."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skuda._numerics.linalg import class_means
from skuda._numerics.structure import Structure, move_means
from skuda._torch.loop import Batch, Stage, Step
from skuda._torch.network import classification_loss
from skuda._torch.samplers import RowsByClass, draw
from skuda._torch.stages import NetworkStage


class MovedSource:
    """Labelled rows that look like the target's.

    Each is a source row, moved by its class's shift and blurred by the residual of a random
    target row. With an open set, rows that match no class stand for the unknown one.
    """

    def __init__(self, stage: NetworkStage, structure: Structure) -> None:
        data = stage.data
        self.data, self.generator, self.source_rows = data, stage.generator, stage.source_rows
        self.Zt, known = data.Zt[structure.rows], structure.proba[:, : data.n_classes]
        source_means = class_means(data.Zs, data.ys, data.n_classes, data.weights)
        target_means, _ = move_means(source_means, self.Zt, known)
        self.shifts = target_means - source_means
        is_unknown = known.sum(1) < 0.5
        self.residuals = (self.Zt - known @ target_means) * ~is_unknown[:, None]
        self.target_rows = RowsByClass(is_unknown.long(), 2)
        self.open_set = bool(is_unknown.any())
        shares = F.pad(torch.ones_like(data.source_shares), (0, stage.n_outputs - data.n_classes))
        if self.open_set:  # many classes in one, so it needs many rows
            shares[-1] = data.n_classes / 2
        self.shares = F.normalize(shares, p=1, dim=0)

    def draw(self, n_batches: int, batch_size: int) -> Iterable[Batch]:
        labels = draw(self.shares, (n_batches, batch_size), self.generator)
        unknown = (labels == self.data.n_classes).long()
        source = self.source_rows.draw(labels, self.generator)
        return zip(labels, source, self.target_rows.draw(unknown, self.generator), strict=True)

    def rows(self, labels: Tensor, source: Tensor, target: Tensor) -> Tensor:
        moved = self.data.Zs[source] + self.shifts[self.data.ys[source]] + self.residuals[target]
        if self.open_set:
            return torch.where((labels == self.data.n_classes)[:, None], self.Zt[target], moved)
        return moved


class WithStructure(Stage):
    """Any stage, with one more loss: C and E_t must classify the moved source."""

    def __init__(self, stage: NetworkStage, moved: MovedSource) -> None:
        self.stage, self.moved, self.name = stage, moved, stage.name
        own = stage.network.target_encoder, stage.network.classifier
        self.players = [network for network in stage.networks if network in own]

    @property
    def networks(self) -> list[nn.Module]:
        return self.stage.networks

    def batches(self, n_batches: int, progress: float) -> Iterable[Batch]:
        own = self.moved.draw(n_batches, self.stage.batch_size)
        return [a + b for a, b in zip(own, self.stage.batches(n_batches, progress), strict=True)]

    def step(self, batch: Batch, progress: float) -> Step:
        network, labels = self.stage.network, batch[0]
        logits = network.classifier(network.target_encoder(self.moved.rows(*batch[:3])))
        step = self.stage.step(batch[3:], progress)
        loss = classification_loss(logits, labels, self.moved.shares)
        step.losses["structure"] = loss, self.players
        return step
