"""Both domains as the user gave them, and the step that compresses them."""

from dataclasses import dataclass

import numpy as np
import torch

from skuda._numerics.blocks import Matrix
from skuda._numerics.compression import COMPONENTS, Compression, fit_compression
from skuda._numerics.domains import Domains


@dataclass(frozen=True)
class Inputs:
    Xs: Matrix
    rows: np.ndarray  # of Xs, those with any weight
    codes: np.ndarray  # their classes, numbered from 0
    weights: np.ndarray
    Xt: Matrix | None

    @property
    def n_target(self) -> int:
        return 0 if self.Xt is None else self.Xt.shape[0]

    def compress(
        self, n_components: int | str | None, scale: bool, generator: torch.Generator
    ) -> tuple[Compression, Domains]:
        device = generator.device
        named = {"Xs": (self.Xs, self.rows)}
        if self.Xt is not None:
            named["Xt"] = self.Xt, np.arange(self.n_target)
        compression = fit_compression(named, n_components, scale, generator)
        Zs = compression(self.Xs, "Xs", device)
        return compression, Domains(
            Zs=Zs if len(self.rows) == len(Zs) else Zs[self.rows],
            ys=torch.from_numpy(self.codes).to(device),
            weights=torch.from_numpy(self.weights).to(device),
            Zt=Zs[:0] if self.Xt is None else compression(self.Xt, "Xt", device),
            n_classes=int(self.codes.max()) + 1,
        )

    def bytes_needed(self, n_components: int | str | None) -> int:
        """Estimate a fit's memory: compressed rows, axes, covariances and class probabilities."""
        n_source, n_features = self.Xs.shape
        wanted = COMPONENTS if isinstance(n_components, str) else n_components
        width = min(n_features, wanted or n_features)
        per_class = 3 * self.n_target * (int(self.codes.max()) + 1)
        return 4 * ((n_source + self.n_target + 4 * n_features + 12 * width) * width + per_class)
