"""Mend a target's broken columns, before anything else reads them."""

from dataclasses import dataclass

import numpy as np

from skuda._features.arrays import Array, namespace
from skuda._features.views import SourceView
from skuda._model.parts import Layer, linear


@dataclass(frozen=True)
class Denoiser:
    """The linear estimate of some scaled columns from the whole row: a Wiener filter."""

    columns: Array
    encoder: Array  # from scaled columns to factors
    decoder: Layer
    own_weights: Array  # of each column's own value, beside the factors
    reliability: Array  # the correlation to expect of each estimate with the clean value

    def __call__(self, block: Array, view: SourceView) -> Array:
        """Return these columns in the source's raw units."""
        rows, scaling = view.clip(view.scaling(block)), view.scaling
        values = (
            linear(rows @ self.encoder, self.decoder) + self.own_weights * rows[:, self.columns]
        )
        values = values / scaling.factor[self.columns] + scaling.offset[self.columns]
        if scaling.root is None:
            return values
        return namespace(values).where(scaling.root[self.columns], values * abs(values), values)


@dataclass(frozen=True)
class Repair:
    factor: Array = 1  # by column: these two undo a change of unit
    offset: Array = 0
    fills: Array = np.nan  # what gaps were filled with, which is in the source's unit already
    denoiser: Denoiser | None = None

    @property
    def rescaled(self) -> tuple[int, ...]:
        """Return the columns whose unit is undone."""
        return tuple(np.flatnonzero((self.factor != 1) | (self.offset != 0)).tolist())

    def __call__(self, block: Array, view: SourceView) -> Array:
        block = namespace(block).where(
            block == self.fills, block, block * self.factor + self.offset
        )
        if self.denoiser is not None:
            block[:, self.denoiser.columns] = self.denoiser(block, view)
        return block
