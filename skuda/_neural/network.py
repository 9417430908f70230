"""The encoders and the classifier that every neural method trains and predicts with."""

import copy

import torch
from torch import Tensor, nn

from skuda._features.arrays import to_host
from skuda._inference.priors import RULED_OUT
from skuda._model import parts
from skuda._neural.layers import Hidden, Linear


class Encoder(Hidden):
    def __init__(
        self, Z: Tensor, widths: list[int], dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__([Z.shape[1], *widths], dropout, generator)
        self.width = widths[-1]
        # Adam moves each weight by about its step size. On inputs of one sign those moves add up,
        # and kill a ReLU for all rows at once. So inputs are centred, and given unit mean variance.
        self.center = Z.mean(0)
        self.gain = float(Z.var(0, correction=0).mean().clamp(min=1e-12).rsqrt())

    def forward(self, x: Tensor) -> Tensor:
        return super().forward((x - self.center).mul_(self.gain))

    def export(self) -> tuple[parts.Layer, ...]:
        (weight, bias), *others = map(_export, self.layers)
        weight *= self.gain
        return (weight, bias - weight @ to_host(self.center)), *others


class Network:
    """The source encoder E_s, the target encoder E_t and the classifier C.

    C's logits are log-likelihoods, free of any class shares: a loss adds the log of the shares
    that its rows were drawn in, and a prediction adds the log of `shares` (Menon et al. 2021).
    """

    def __init__(self, encoder: Encoder, classifier: Linear, prior: Tensor) -> None:
        self.source_encoder = self.target_encoder = encoder
        self.classifier = classifier
        self.prior = prior

    def untie_encoders(self) -> None:
        """Give the target a copy of the source's encoder, to train on its own."""
        if self.target_encoder is self.source_encoder:
            generator = self.source_encoder.generator
            self.target_encoder = copy.deepcopy(self.source_encoder, {id(generator): generator})

    def encode(self, source: Tensor, target: Tensor) -> Tensor:
        """Return the source rows' encodings above the target rows'."""
        if self.target_encoder is self.source_encoder:
            return self.source_encoder(torch.cat([source, target]))
        return torch.cat([self.source_encoder(source), self.target_encoder(target)])

    def target_proba(self, Z: Tensor) -> Tensor:
        return (self.classifier(self.target_encoder(Z)) + log_prior(self.prior)).softmax(1)

    def export(self) -> parts.Network:
        """Return the network as arrays, with the class shares in its logits."""
        weight, bias = _export(self.classifier)
        classifier = weight, bias + to_host(log_prior(self.prior))
        return parts.Network(classifier, self.source_encoder.export(), self.target_encoder.export())


def _export(layer: nn.Module) -> parts.Layer:
    return to_host(layer.weight).copy(), to_host(layer.bias).copy()


def log_prior(prior: Tensor) -> Tensor:
    """Return logs in which a share of zero rules a class out, yet stays finite."""
    return prior.log().clamp_(min=RULED_OUT)


def classification_loss(logits: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """Return the cross-entropy of rows that were drawn in the given class shares."""
    return nn.functional.cross_entropy(logits + log_prior(prior), labels)


def mean_entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def domain_loss(
    source_logits: Tensor, target_logits: Tensor, source_weights: Tensor | float = 1
) -> Tensor:
    """Return -E[log D(source)] - E[log(1 - D(target))], where D is the sigmoid of a logit."""
    softplus = nn.functional.softplus
    return (source_weights * softplus(-source_logits)).mean() + softplus(target_logits).mean()


def domain_outputs(source_logits: Tensor, target_logits: Tensor) -> dict[str, Tensor]:
    return {
        "discriminator_source": source_logits.detach().sigmoid().mean(),
        "discriminator_target": target_logits.detach().sigmoid().mean(),
    }
