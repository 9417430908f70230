"""Estimate each quantity of a batch from its labels and from what is believed of the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skuda._constants import CALIBRATION_SLACK, LABELS_HALVE, PRIOR_PULL
from skuda._features.arrays import normalised, one_hot, widened
from skuda._features.samples import effective_size
from skuda._inference.infer import Inference
from skuda._inference.intervals.estimate import Estimate, Evidence, angle, sharing_drift
from skuda._inference.intervals.quantities import (
    QUANTITIES,
    Predictions,
    as_rate,
    known_part,
    rate_among,
)
from skuda._inference.intervals.weights import SPREADS
from skuda._inference.labels.active import were_suggested
from skuda._inference.labels.sampling_bias import look_random, representation
from skuda._inference.shift.explanations import share_outside


@dataclass(frozen=True)
class Batch:
    """Probabilities are of the inference's sampled rows, and have a column for each class."""

    plain: Inference  # without the labels
    inference: Inference
    belief: np.ndarray
    rivals: list[np.ndarray]  # under the other explanations that fit
    said: Predictions  # of the sampled rows
    said_of_labelled: Predictions
    codes: np.ndarray  # of the labelled rows
    learnt: float  # the part of those labels that the model was adapted with

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return sharing_drift(
            {name: self._estimate(name) for name in QUANTITIES}, SPREADS["accuracy"]
        )

    def _estimate(self, name: str) -> Estimate:
        belief = self.belief if name == "shares" else self._doubtful_belief
        members, outcomes = as_rate(name, self.said, belief)
        rate, size = rate_among(self._weights, members, outcomes)
        rates = np.array([rate, *(self.rate_under(name, rival) for rival in self.rivals)])
        chance = self._chance(members, outcomes, rate, size)
        if name == "shares":
            chance = self._with_feedback(rate, chance)

        truth, n_rows = one_hot(self.codes, belief.shape[1]), self.inference.target.X.shape[0]
        seen, n_seen = rate_among(np.ones(len(truth)), *as_rate(name, self.said_of_labelled, truth))
        n_open = size * (n_rows - len(truth))
        known, span = known_part(name, seen, n_seen, n_open, n_rows)
        if bias := self.inference.label_bias:
            # Outcomes that were picked out of the batch are missing from the rest of it.
            picked = (seen - self._expected_of_labelled(name)) * n_seen / (n_open + 1)
            rates = np.vstack([rates - bias * picked, rates]).clip(0, 1)
        rate, extremes = rates[0], np.stack([rates.min(axis=0), rates.max(axis=0)], axis=-1)
        evidence = self._evidence(name, truth, rate, n_open)
        by_expert = [self.rate_under(name, proba) for proba in self.inference.experts]
        meta_features = self._meta_features | {
            "disagreement": np.log(angle(by_expert).std(axis=0) + 0.01),
            "rate": angle(rate),
            "members": np.log(size + 0.01),
        }
        exposure = self._exposure
        return Estimate(known, span, rate, extremes, chance, exposure, meta_features, evidence)

    @cached_property
    def _weights(self) -> np.ndarray:
        """Return each sampled row's part of the unlabelled rows."""
        target = self.inference.target
        each = target.counts.sum() / target.X.shape[0]
        taken = each * np.bincount(self._labelled, minlength=len(target.rows))
        return normalised((target.counts - taken).clip(min=1e-6))

    @cached_property
    def _labelled(self) -> np.ndarray:
        return self.inference.target.locate_labels()[0]

    @cached_property
    def _doubtful_belief(self) -> np.ndarray:
        """Probabilities that keep the shares cannot show all the doubt, if one class has most."""
        confidence = self.inference.target.mean(self.belief.max(axis=1))
        even = 1 / self.belief.shape[1]
        doubt = np.clip((confidence - self.inference.accuracy) / (confidence - even + 1e-9), 0, 1)
        return self.belief + float(self._exposure * doubt) * (even - self.belief)

    @property
    def _exposure(self) -> float:
        target = self.inference.target
        return (target.original if target.is_denoised else target).shift.certainty

    def rate_under(self, name: str, proba: np.ndarray) -> np.ndarray:
        truth = widened(proba, self.belief.shape[1])
        return rate_among(self._weights, *as_rate(name, self.said, truth))[0]

    def _chance(
        self, members: np.ndarray, outcomes: np.ndarray, rate: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        """Add up three sampling errors: of the rows' classes, of the source, and of the sample."""
        target, weights, size = self.inference.target, self._weights, size + 1e-6
        about_rate = members * np.square(outcomes - rate.astype(np.float32))
        doubt = members * outcomes * (1 - outcomes) + (1 - members) * about_rate
        floor = 1 / (effective_size(target.counts) * size + 1)
        variance = weights**2 @ doubt / size**2 + floor**2
        # The source's out-of-fold rows calibrate the probabilities only so well.
        calibrating = target.summary.size * size / CALIBRATION_SLACK + 1
        variance += (weights @ doubt / size + floor) / calibrating + calibrating**-2.0
        unseen = max(1 / round(float(target.counts.sum())) - 1 / target.X.shape[0], 0)
        return np.sqrt(variance + unseen * (weights @ (about_rate + doubt)) / size**2)

    def _with_feedback(self, shares: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """Estimated shares feed back into the probabilities, which magnifies an error in them.

        The more so, the more the classes overlap. Their pull towards the source's is an error too.
        """
        target = self.inference.target
        pull = float(np.interp(target.shift.certainty, (0, 1), PRIOR_PULL))
        overlap = self._weights @ (self.belief * (1 - self.belief)) / (shares * (1 - shares) + 1e-9)
        overlap = overlap * self.inference.source_term.reweighted / (1 + pull)
        pulled = pull * overlap * (shares - widened(target.view.prior, len(shares)))
        return np.hypot(chance, pulled) / (1 - overlap.clip(max=1 - pull))

    def _evidence(
        self, name: str, truth: np.ndarray, rate: np.ndarray, n_open: np.ndarray
    ) -> Evidence:
        if self.inference.left_out is None:
            return Evidence(rate, 0 * rate, False)
        used = self.inference.target.locate_labels()[1]
        said, truth = self.said_of_labelled[used], truth[used]
        # A model knows its own labels by heart, so each is predicted from the others.
        weights = np.ones(len(truth)) * (1 - self.inference.label_bias)
        seen, size = rate_among(weights, *as_rate(name, said, truth))
        if self.learnt:
            left_out = replace(said, adapted=self.inference.left_out)
            seen += self.learnt * (rate_among(weights, *as_rate(name, left_out, truth))[0] - seen)
        if not self._is_random:  # then only their difference from what was expected of them counts
            seen += self.rate_under(name, self.plain.calibrated) - self._expected_of_labelled(name)
        return Evidence.of(seen, size, n_open, self._is_random)

    def _expected_of_labelled(self, name: str) -> np.ndarray:
        rows = self._labelled
        proba = widened(self.plain.calibrated[rows], self.belief.shape[1])
        return rate_among(np.ones(len(rows)), *as_rate(name, self.said[rows], proba))[0]

    @cached_property
    def _is_random(self) -> bool:
        if self.inference.label_bias > 0.5 or not look_random(self.plain.proba, self._labelled):
            return False
        return not were_suggested(self.plain, self.plain.target.labelled)

    @cached_property
    def _meta_features(self) -> dict[str, Any]:
        inference, target = self.inference, self.inference.target
        n_labels = len(self._labelled) * (1 - inference.label_bias)
        if n_labels:
            n_labels *= representation(self.plain, self._labelled)
        best = self.belief.argmax(axis=1)
        return {
            "constant": 1.0,
            "labels": np.log1p(n_labels / LABELS_HALVE),
            "largest_share": target.mean(self.belief).max(),
            "consistency": target.graph.consistency(best) if self._exposure else 1,
            "columns": np.log(target.view.means.shape[1]),
            "shift": np.log(target.shift.size + 3e-3),
            "outside": np.log(share_outside(target) + 0.02),
        }
