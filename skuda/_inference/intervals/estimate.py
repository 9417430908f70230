"""An estimate of a rate among the unlabelled rows, and its interval.

The interval spans the explanations that fit. It then adds the sampling error and, after a shift
of the features, a spread that a fitted regression predicts. Labels may overrule all that. Spreads
are laid off in the rate's arcsine, which evens out its variance.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from skuda._constants import CONCEPT_DRIFT, SHIFT_FREEDOM

Spread = Mapping[str, tuple[float, float]]  # each meta-feature's weight on the low and high side
SIDES = np.array([-1, 1])
ONE_SIGMA = 0.84
UNIFORM_SPREAD = np.sqrt(np.pi / 8)  # of the normal law whose peak is that of an angle at random


@dataclass(frozen=True)
class Evidence:
    """What the labels say by themselves."""

    rate: np.ndarray
    size: np.ndarray  # the labels behind it
    is_random: bool
    least_drift: float = 0  # what they have shown of another quantity

    @classmethod
    def of(
        cls, rate: np.ndarray, n_labels: np.ndarray, n_open: np.ndarray, is_random: bool
    ) -> Self:
        """The unlabelled rows differ from the same rate by chance too."""
        return cls(rate.clip(0, 1), n_labels * n_open / (n_labels + n_open + 1e-9), is_random)

    @property
    def angle(self) -> np.ndarray:
        return angle((self.rate * self.size + 3 / 8) / (self.size + 3 / 4))  # Anscombe's

    @property
    def error(self) -> np.ndarray:
        return 0.5 / np.sqrt(self.size + 1e-9)

    def ends(self, tail: Any) -> np.ndarray:
        return self.angle[..., None] + SIDES * (self.error * ndtri(tail))[..., None]


@dataclass(frozen=True)
class Estimate:
    """Of one number or of one a class. Over all rows it is `known + span * rate`."""

    known: np.ndarray
    span: np.ndarray
    rate: np.ndarray
    extremes: np.ndarray  # the lowest and the highest rate under any explanation
    chance: np.ndarray  # the rate's standard error
    exposure: float  # to a shift of the features, from 0 to 1
    meta_features: dict[str, Any]
    evidence: Evidence

    def value(self, spread: Spread) -> np.ndarray:
        return self._overall(self._combined(spread, 0.5)[0][..., None])[..., 0]

    def interval(self, spread: Spread, confidence: float) -> np.ndarray:
        ends = self._overall(self._combined(spread, (1 + confidence) / 2)[1])
        # Rounding must not exclude a truth that lies on a bound.
        return np.round(ends + 1e-9 * SIDES, 12)

    def _overall(self, angles: np.ndarray) -> np.ndarray:
        return self.known[..., None] + self.span[..., None] * from_angle(angles)

    def _by_model(self, spread: Spread, tail: float) -> np.ndarray:
        """Return the angles of both ends, from the probabilities alone."""
        scores = sum(np.multiply.outer(self.meta_features[name], spread[name]) for name in spread)
        reach = np.asarray(self.exposure)[..., None] * np.exp(scores) * stdtrit(SHIFT_FREEDOM, tail)
        by_shift = from_angle(angle(self.extremes) + SIDES * reach) - self.extremes
        by_chance = ndtri(tail) * self.chance[..., None]
        return angle(self.extremes + SIDES * np.hypot(by_shift, by_chance))

    def drift(self, spread: Spread) -> np.ndarray:
        """Return how far the labels raise the probability that no explanation holds."""
        low, high = np.moveaxis(self._by_model(spread, ONE_SIGMA), -1, 0)
        seen, error = self.evidence.angle, self.evidence.error
        scale = np.hypot((high - low) / 2, error)
        fit = np.exp(-np.square((seen - (low + high) / 2) / scale) / 2) / scale
        odds = CONCEPT_DRIFT / np.hypot(UNIFORM_SPREAD, error) / (fit + 1e-300)
        return np.maximum(1 - (1 + CONCEPT_DRIFT) / (1 + odds), self.evidence.least_drift)

    def _combined(self, spread: Spread, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the angles of the estimate and of both ends, given the labels."""
        middle, ends, evidence = angle(self.rate), self._by_model(spread, tail), self.evidence
        if not evidence.size.any():
            return middle, ends
        # Random labels take over as far as they are the more precise, or the model is refuted.
        # Chosen ones speak for a part of the rows, and can only widen the interval.
        drifted = self.drift(spread) * (evidence.size > 0)
        # After a shift the model's error is itself only predicted, and counts double.
        own_error = np.ptp(self._by_model(spread, ONE_SIGMA), axis=-1) / 2 * (1 + self.exposure)
        kept = (1 - (2 * drifted - 1).clip(min=0) ** 4) / (1 + (own_error / evidence.error) ** 4)
        heeded = evidence.is_random * (1 - kept) * (evidence.size > 0)
        ends += heeded[..., None] * (evidence.ends(tail) - ends)
        middle += heeded * (angle(evidence.rate) - middle)
        # The ends of a mixture of the model and of the labels alone.
        mixed = evidence.ends(1 - (1 - tail) / np.maximum(drifted, 1.001 * (1 - tail)))
        mixed = np.where((drifted > 1 - tail)[..., None], mixed, ends)
        return middle, SIDES * np.maximum(
            np.maximum(SIDES * ends, SIDES * mixed), SIDES * middle[..., None]
        )


def sharing_drift(estimates: dict[str, Estimate], spread: Spread) -> dict[str, Estimate]:
    """Labels that refute the expected accuracy refute the model's other estimates too."""
    drift = estimates["accuracy"].drift(spread).item()
    return {
        name: replace(found, evidence=replace(found.evidence, least_drift=drift))
        for name, found in estimates.items()
    }


def angle(rate: Any) -> np.ndarray:
    return np.arcsin(np.sqrt(np.clip(rate, 0, 1)))


def from_angle(angles: np.ndarray) -> np.ndarray:
    return np.sin(angles.clip(0, np.pi / 2)) ** 2
