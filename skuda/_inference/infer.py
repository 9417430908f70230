"""Infer the classes of a target's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skuda._constants import CLUSTER_SHARPNESS, FOREST_COLUMNS, LEAST_KEPT, MANY_CLASSES
from skuda._features.arrays import widened
from skuda._features.blocks import by_classes
from skuda._inference import many_classes
from skuda._inference.calibration import calibration_for
from skuda._inference.experts import consult_experts
from skuda._inference.shares import bias_for_shares, shares_by_em
from skuda._inference.target import Target
from skuda._inference.trust import (
    expected_accuracy,
    favours,
    read_doubts,
    read_signs,
    vetoes,
    weigh_experts,
)
from skuda._model.model import Kept


@dataclass(frozen=True)
class Inference:
    target: Target
    experts: np.ndarray  # probabilities by expert, row and class
    kept: Kept  # the part of `proba` that a model leaves to the source model
    proba: np.ndarray  # their weighted mean
    accuracy: float  # expected of the most likely classes
    corrected: bool = False  # by what no expert knows: labels, or classes that the source lacks
    hits: np.ndarray | None = None  # whether each label is predicted from the others

    @property
    def shares(self) -> np.ndarray:
        return self.target.mean(self.proba)

    @property
    def rest(self) -> np.ndarray:
        """Return the part of `proba` that a model must learn."""

        def beyond_kept(proba: np.ndarray, as_is: np.ndarray) -> np.ndarray:
            return proba - widened(self.kept(as_is), proba.shape[1])

        return by_classes(beyond_kept, self.proba, self.target.as_is)

    @property
    def least_sharpness(self) -> float:
        clustered = self.target.summary.rehearsal.cluster_likeness
        return float(1 + (CLUSTER_SHARPNESS - 1) * clustered * self.target.shift.certainty)

    @cached_property
    def calibrated(self) -> np.ndarray:
        """Return the probabilities at the confidence that the expected accuracy warrants."""
        if self.kept.weight == 1 and not self.corrected:
            return self.proba
        logits = by_classes(lambda part: np.log(part + 1e-6), self.proba)
        counts = self.target.counts
        calibration = calibration_for(logits, self.accuracy, counts, self.least_sharpness)
        return by_classes(calibration, logits)

    def accuracy_of(self, predicted: np.ndarray) -> float:
        """Return the accuracy to expect of any classes given to the sampled rows."""
        return float(self.target.mean(self.calibrated[np.arange(len(predicted)), predicted]))


def correct_shares(target: Target, known_shares: np.ndarray | None = None) -> Kept:
    """Return the source model in the target's shares, which is all that an unmoved one needs."""
    source_shares, as_is = target.view.shares, target.as_is
    if known_shares is None:
        shares = shares_by_em(as_is, source_shares, target.counts, target.shift.certainty)
        return Kept(0, 1, shares / source_shares)
    bias = bias_for_shares(np.log(as_is + 1e-20), known_shares, target.counts)
    return Kept(0, 1, np.exp(bias - bias.max()))


def infer(target: Target, known_shares: np.ndarray | None = None) -> Inference:
    """Correct the shares and, as far as the features have moved, average the experts."""
    shares_only = correct_shares(target, known_shares)
    reweighted = by_classes(shares_only, target.as_is)
    confidence = float(target.mean(reweighted.max(axis=1)))
    if (moved := target.shift.certainty) == 0:
        return Inference(target, reweighted[None], shares_only, reweighted, confidence)

    consult = _consult_and_weigh
    if len(target.view.shares) > MANY_CLASSES:
        consult = many_classes.consult_and_weigh
    experts, weights, accuracy = consult(target, reweighted, known_shares)
    weights *= moved
    weights[1] += 1 - moved
    kept = Kept(float(weights[0]), float(weights[1]), shares_only.ratios)
    if kept.weight < LEAST_KEPT and target.view.means.shape[1] > FOREST_COLUMNS:
        # Its own pass over such wide rows would double every prediction's time.
        kept = Kept(0, 0, shares_only.ratios)
    proba = np.tensordot(weights, experts, 1)
    return Inference(target, experts, kept, proba, confidence + moved * (accuracy - confidence))


def _consult_and_weigh(
    target: Target, reweighted: np.ndarray, known_shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the experts' probabilities, their weights, and the accuracy to expect of the mean."""
    experts, mixture = consult_experts(target, reweighted, known_shares)
    signs, doubts = read_signs(target, experts, mixture), read_doubts(target, experts)
    weights = weigh_experts(signs, doubts, vetoes(target, doubts) - favours(target, signs))
    if known_shares is not None:
        weights[:2] = 0, weights[:2].sum()
    mean = np.tensordot(weights, experts, 1)
    return experts, weights, expected_accuracy(experts, mean, target.summary.accuracy)
