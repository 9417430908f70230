"""Adversarial training on class-aligned batches (Jiang et al. 2020)."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skuda._torch.layers import perceptron, reverse_gradient
from skuda._torch.loop import Batch, Step
from skuda._torch.network import (
    classification_loss,
    domain_loss,
    domain_outputs,
)
from skuda._torch.samplers import RowsByClass, aligned_batches
from skuda._torch.stages import NetworkStage, Players

MARGIN = 4.0  # MDD's gamma (Zhang et al. 2019)
MASKED = -1e4


class AlignmentStage(NetworkStage):
    """With the default settings, this is DANN."""

    def __init__(
        self,
        players: Players,
        *,
        discrepancy: str = "dann",
        sampler: str = "random",
        n_way: int | None = None,
        alignment: np.ndarray | None = None,
        adversarial_weight: float,
    ) -> None:
        super().__init__(players)
        self.discrepancy, self.sampler = discrepancy, sampler
        self.adversarial_weight = adversarial_weight
        uniform = torch.ones_like(self.source_shares) / self.n_outputs
        in_source = self.source_shares > 0  # an open set or a target's labels add classes
        wanted = uniform if alignment is None else uniform.new_tensor(alignment)
        self.alignment = F.normalize(wanted * in_source, p=1, dim=0)
        self.n_way = n_way
        if sampler != "random":
            self.drawn_shares = F.normalize(uniform * in_source, p=1, dim=0)
            if not players.shares_are_fixed:
                # Balanced batches are meant to free the classifier from the source's shares.
                self.network.shares = uniform
        width = self.network.classifier.weight.shape[1]
        n_out = 1 if discrepancy == "dann" else self.n_outputs
        self.adversary = perceptron(width, width, n_out, self.generator)

    @property
    def networks(self) -> list[nn.Module]:
        encoders = dict.fromkeys([self.network.source_encoder, self.network.target_encoder])
        return [*encoders, self.network.classifier, self.adversary]

    def step(self, batch: Batch, progress: float) -> Step:
        source, target = batch  # row numbers only: pseudo-labels stop at the sampler
        encoded = self.network.encode(self.data.Zs[source], self.data.Zt[target])
        return self.losses(encoded, self.data.ys[source], progress)

    def losses(self, encoded: Tensor, ys: Tensor, progress: float) -> Step:
        logits = self.network.classifier(encoded)
        weight = self.adversarial_weight * ramp(progress)
        judged = self.adversary(reverse_gradient(encoded, weight))

        if self.discrepancy == "dann":
            discrepancy, observed = domain_loss(*judged.chunk(2)), domain_outputs(*judged.chunk(2))
        else:
            in_batch = torch.ones_like(self.alignment, dtype=torch.bool)
            if self.sampler == "aligned":
                in_batch = torch.zeros_like(in_batch).index_fill_(0, ys, True)
            discrepancy, observed = margin_disparity(logits, judged, in_batch)
        classifier = classification_loss(logits[: len(ys)], ys, self.drawn_shares)
        losses = {"classifier": classifier, "discriminator": discrepancy}
        return Step({name: (loss, self.networks) for name, loss in losses.items()}, observed)

    def batches(self, n_batches: int, progress: float) -> Iterable[Batch]:
        if self.sampler != "aligned":
            return super().batches(n_batches, progress)

        pseudo_labels = self.target_proba(self.data.Zt).argmax(1)
        target_rows = RowsByClass(pseudo_labels, self.n_outputs)
        eligible = self.alignment > 0
        # By default a batch has half of the classes found, so that p(y) has a choice to make.
        n_found = int((eligible & (target_rows.tickets > 0)).sum())
        n_way = min(self.n_way or max(2, n_found // 2), int(eligible.sum()), self.batch_size)
        shape = n_batches, n_way, self.batch_size // n_way
        source, target = aligned_batches(
            self.source_rows, target_rows, self.alignment, shape, self.generator
        )
        return zip(source, target, strict=True)


def ramp(progress: float) -> float:
    """Raise the adversary's say from 0 to 1, as it learns something to say (Ganin et al. 2016)."""
    return math.tanh(5 * progress)


def margin_disparity(
    logits: Tensor, adversary_logits: Tensor, in_batch: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return MDD's loss: the adversary agrees with the classifier on the source only.

    The first half of the rows is the source's. Classes that are not `in_batch` are masked.
    """
    predicted = logits.detach().masked_fill(~in_batch, MASKED).argmax(1, keepdim=True)
    masked = adversary_logits.masked_fill(~in_batch, MASKED)
    # The log-odds that the adversary agrees, which act as a discriminator's logit.
    odds = masked.gather(1, predicted)[:, 0] - masked.scatter(1, predicted, MASKED).logsumexp(1)
    source, target = odds.chunk(2)
    loss = MARGIN * F.softplus(-source).mean() + F.softplus(target).mean()
    return loss, domain_outputs(source, target)
