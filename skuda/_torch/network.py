"""The encoders and the classifier that every neural method trains and predicts with."""

import copy

import torch
from torch import Tensor, nn

from skuda._numerics.predictor import Layer, Predictor
from skuda._torch.layers import Hidden, Linear


class Encoder(Hidden):
    def __init__(self, Z: Tensor, width: int, dropout: float, generator: torch.Generator) -> None:
        super().__init__([Z.shape[1], width], dropout, generator)
        # The inputs are brought to about unit variance, which is what Adam's step size suits.
        self.gain = float(Z[:4096].square().mean().clamp(min=1e-12).rsqrt())

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x * self.gain)

    def export(self) -> Layer:
        (layer,) = self.layers
        assert isinstance(layer, Linear)
        return layer.weight.detach() * self.gain, layer.bias.detach()


class Network:
    """The source encoder E_s, the target encoder E_t and the classifier C.

    C's logits are log-likelihoods, free of any class shares: a loss adds the log of the shares
    that its rows were drawn in, and a prediction adds the log of `shares` (Menon et al. 2021).
    """

    def __init__(self, encoder: Encoder, classifier: Linear, shares: Tensor) -> None:
        self.source_encoder = self.target_encoder = encoder
        self.classifier = classifier
        self.shares = shares

    def untie_encoders(self) -> None:
        """Give the target a copy of the source's encoder, to train on its own."""
        generator = self.source_encoder.generator
        self.target_encoder = copy.deepcopy(self.source_encoder, {id(generator): generator})

    def target_proba(self, Z: Tensor) -> Tensor:
        return self.export().adjusted(log_shares(self.shares)).logits(Z).softmax(1)

    def export(self) -> Predictor:
        classifier = self.classifier.weight.detach(), self.classifier.bias.detach()
        return Predictor(classifier, self.source_encoder.export(), self.target_encoder.export())


def log_shares(shares: Tensor) -> Tensor:
    """Return logs in which a share of zero rules a class out, yet stays finite."""
    return torch.where(shares > 0, shares.log(), -1e4)


def classification_loss(logits: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """Return the cross-entropy of rows that were drawn in the given class shares."""
    return nn.functional.cross_entropy(logits + log_shares(shares), labels)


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
