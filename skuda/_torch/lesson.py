"""Teach the target's encoder what the inference found, beside whatever else it learns."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skuda._torch.loop import Batch, Stage, Step
from skuda._torch.network import log_shares
from skuda._torch.stages import NetworkStage


class WithLesson(Stage):
    """Any stage, with one more loss: C and E_t must give these rows these probabilities."""

    def __init__(self, stage: NetworkStage, Z: Tensor, proba: Tensor) -> None:
        self.stage, self.Z, self.proba, self.name = stage, Z, proba, stage.name
        self.players = [stage.network.target_encoder, stage.network.classifier]

    @property
    def networks(self) -> list[nn.Module]:
        return list(dict.fromkeys([*self.stage.networks, *self.players]))

    @property
    def frozen(self) -> list[nn.Module]:
        return self.stage.frozen

    def batches(self, n_batches: int, progress: float) -> Iterable[Batch]:
        shape, generator = (n_batches, self.stage.batch_size), self.stage.generator
        own = torch.randint(len(self.Z), shape, generator=generator, device=self.Z.device)
        theirs = self.stage.batches(n_batches, progress)
        return [(rows, *batch) for rows, batch in zip(own, theirs, strict=True)]

    def step(self, batch: Batch, progress: float) -> Step:
        network, rows = self.stage.network, batch[0]
        logits = network.classifier(network.target_encoder(self.Z[rows]))
        loss = F.cross_entropy(logits + log_shares(network.shares), self.proba[rows])
        step = self.stage.step(batch[1:], progress)
        step.losses["structure"] = loss, self.players
        return step
