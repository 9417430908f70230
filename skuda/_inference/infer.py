"""Infer the classes of a target's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skuda._constants import (
    CLUSTER_INVERSE_TEMPERATURE,
    FEWEST_ROWS,
    LEAST_SOURCE_WEIGHT,
)
from skuda._features.arrays import widened
from skuda._features.blocks import by_classes
from skuda._inference.calibration import calibration_for
from skuda._inference.experts.gating import (
    expected_accuracy,
    gate,
    gaussians_bonus,
    meta_features_of,
    misfits_of,
    vetoes,
)
from skuda._inference.experts.posteriors import expert_posteriors
from skuda._inference.priors import bias_for_prior, prior_by_em
from skuda._inference.shift.selection import bound_regret
from skuda._inference.target import Target
from skuda._model.model import SourceTerm


@dataclass(frozen=True)
class Inference:
    target: Target
    experts: np.ndarray  # probabilities by expert, row and class
    source_term: SourceTerm  # the part of `proba` that a model leaves to the source model
    proba: np.ndarray  # their weighted mean
    accuracy: float  # expected of the most likely classes
    corrected: bool = False  # by what no expert knows: labels, or classes that the source lacks
    left_out: np.ndarray | None = None  # the class that the other labels give each labelled row
    label_bias: float = 0.0  # the probability that the labels were chosen by their outcome
    other_labels: tuple[np.ndarray, np.ndarray] | None = None  # rows beyond the sample, and outputs

    @property
    def prior(self) -> np.ndarray:
        return self.target.mean(self.proba)

    @property
    def rest(self) -> np.ndarray:
        """Return the part of `proba` that a model must learn."""

        def beyond_source(proba: np.ndarray, unadapted: np.ndarray) -> np.ndarray:
            return proba - widened(self.source_term(unadapted), proba.shape[1])

        return by_classes(beyond_source, self.proba, self.target.unadapted)

    @property
    def least_inverse_temperature(self) -> float:
        clustered = self.target.summary.cross_validation.separability
        return float(
            1 + (CLUSTER_INVERSE_TEMPERATURE - 1) * clustered * self.target.shift.certainty
        )

    @cached_property
    def calibrated(self) -> np.ndarray:
        """Return the probabilities at the confidence that the expected accuracy warrants."""
        if self.source_term.weight == 1 and not self.corrected:
            return self.proba
        logits = by_classes(lambda part: np.log(part + 1e-6), self.proba)
        counts = self.target.counts
        calibration = calibration_for(logits, self.accuracy, counts, self.least_inverse_temperature)
        return by_classes(calibration, logits)

    def accuracy_of(self, predicted: np.ndarray) -> float:
        """Return the accuracy to expect of any classes given to the sampled rows."""
        return float(self.target.mean(self.calibrated[np.arange(len(predicted)), predicted]))


def correct_prior(target: Target, known_prior: np.ndarray | None = None) -> SourceTerm:
    """Return the source model in the target's shares, which is all that an unmoved one needs."""
    source_prior, unadapted = target.view.prior, target.unadapted
    if known_prior is None:
        prior = prior_by_em(unadapted, source_prior, target.counts, target.shift.certainty)
        return SourceTerm(0, 1, prior / source_prior)
    if target.X.shape[0] < FEWEST_ROWS:
        return SourceTerm(0, 1, known_prior / source_prior)
    bias = bias_for_prior(np.log(unadapted + 1e-20), known_prior, target.counts)
    return SourceTerm(0, 1, np.exp(bias - bias.max()))


def infer(target: Target, known_prior: np.ndarray | None = None) -> Inference:
    """Correct the shares and, as far as the features have moved, average the experts."""
    prior_only = correct_prior(target, known_prior)
    if known_prior is None and target.shift.certainty < 1:  # beyond that, the gating decides
        prior_only = SourceTerm(0, 1, bound_regret(target, prior_only.ratios))
    reweighted = by_classes(prior_only, target.unadapted)
    confidence = float(target.mean(reweighted.max(axis=1)))
    if (shifted := target.shift.certainty) == 0:
        return Inference(target, reweighted[None], prior_only, reweighted, confidence)

    experts, weights, accuracy = _gated_experts(target, reweighted, known_prior)
    accuracy = confidence + shifted * (accuracy - confidence)
    if len(target.rows) < FEWEST_ROWS:  # the experts then only say how far to doubt the source
        kept = SourceTerm(1, 0, prior_only.ratios) if known_prior is None else prior_only
        return Inference(target, experts, kept, kept(target.unadapted), accuracy)

    weights *= shifted
    weights[1] += 1 - shifted
    source_term = SourceTerm(float(weights[0]), float(weights[1]), prior_only.ratios)
    if source_term.weight < LEAST_SOURCE_WEIGHT:
        # Its own pass over the rows would double every prediction's time.
        source_term = SourceTerm(0, 0, prior_only.ratios)
    return Inference(target, experts, source_term, np.tensordot(weights, experts, 1), accuracy)


def _gated_experts(
    target: Target, reweighted: np.ndarray, known_prior: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the experts' probabilities, their weights, and the accuracy to expect of the mean."""
    experts, mixture = expert_posteriors(target, reweighted, known_prior)
    meta_features, misfits = meta_features_of(target, experts, mixture), misfits_of(target, experts)
    weights = gate(
        meta_features, misfits, vetoes(target, misfits) - gaussians_bonus(target, experts)
    )
    if known_prior is not None:
        weights[:2] = 0, weights[:2].sum()
    mean = np.tensordot(weights, experts, 1)
    return experts, weights, expected_accuracy(experts, mean, target.summary.accuracy)
