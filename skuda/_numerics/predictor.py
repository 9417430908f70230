"""All that a fitted model needs to predict, and its saved form as plain arrays."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from skuda._numerics.compression import Compression

Layer = tuple[Tensor, Tensor]  # a weight and a bias


@dataclass(frozen=True)
class Predictor:
    """An encoder per domain, each one layer with ReLU or nothing, and a linear classifier."""

    classifier: Layer | None  # None where a user's own classifier decides
    source_encoder: Layer | None = None
    target_encoder: Layer | None = None

    def embed(self, Z: Tensor, domain: str = "target") -> Tensor:
        encoder = self.source_encoder if domain == "source" else self.target_encoder
        return Z if encoder is None else F.linear(Z, *encoder).relu_()

    def logits(self, Z: Tensor) -> Tensor:
        assert self.classifier is not None
        return torch.cat([F.linear(self.embed(part), *self.classifier) for part in Z.split(4096)])

    def adjusted(self, offset: Tensor | float = 0, temperature: float = 1) -> Self:
        """Return the predictor whose logits are (logits + offset) / temperature."""
        assert self.classifier is not None
        weight, bias = self.classifier
        classifier = weight / temperature, (bias + offset) / temperature
        return type(self)(classifier, self.source_encoder, self.target_encoder)


def to_plain(part: Compression | Predictor) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        return value.detach().cpu().numpy().copy() if isinstance(value, Tensor) else value

    return {field.name: convert(getattr(part, field.name)) for field in fields(part)}


def from_plain(saved: dict[str, Any], device: torch.device) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(convert, value))
        if isinstance(value, np.ndarray):  # joblib may have mapped it read-only
            return torch.from_numpy(np.require(value, requirements="W")).to(device)
        return value

    return {name: convert(value) for name, value in saved.items()}
