"""Draw rows with known probabilities, and infer from their labels by sampling theory alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import hypergeom

from skuda._inference.intervals.estimate import SIDES
from skuda._inference.intervals.quantities import Predictions, as_rate

DOUBTFUL = 4  # one draw in so many comes from the least confident of so many parts of the rows
STRATA = (1 / 8, 1 / 4, 1 / 2), (1 / 4,), ()  # cuts by confidence, coarser for a small sample
USUAL_EVENTS = 2  # so many events of the usual design effect steady an estimate of it
THRESHOLDS = 100
POWER = 1.8  # the first threshold has so many times the labels that could certify it


@dataclass(frozen=True)
class Design:
    """Which rows are drawn depends on their confidence and on chance, never on a label."""

    confidence: np.ndarray
    uniform: np.ndarray  # all rows in a random order
    doubtful: np.ndarray  # the least confident ones likewise

    @classmethod
    def of(cls, confidence: np.ndarray, rng: np.random.Generator) -> Self:
        doubtful = np.flatnonzero(_ranks(confidence) < 1 / DOUBTFUL)
        return cls(confidence, rng.permutation(len(confidence)), rng.permutation(doubtful))

    def first(self, n: int) -> np.ndarray:
        """Return the first rows to be drawn. A turn passes over rows that the other has taken."""
        drawn: dict[int, None] = {}
        uniform, doubtful = (
            (row for row in map(int, order) if row not in drawn)
            for order in (self.uniform, self.doubtful)
        )
        for turn in range(1, n + 1):
            row = None if turn % DOUBTFUL else next(doubtful, None)
            drawn[next(uniform) if row is None else row] = None
        return np.fromiter(drawn, int)

    def threshold(
        self, n_drawn: int, right: np.ndarray, accuracy: float, risk: float
    ) -> float | None:
        """Test thresholds from high to low until one fails (Learn then Test).

        `right` marks the rows known to be right. Only the uniform draws count, so that each test is
        exact. The thresholds and their order do not depend on the sample.
        """
        sample, ordered = self.uniform[: n_drawn - n_drawn // DOUBTFUL], np.sort(self.confidence)
        if n_drawn == len(ordered):
            sample = self.uniform
        least = np.unique(ordered[np.arange(THRESHOLDS) * len(ordered) // THRESHOLDS])[::-1]

        def above(rows: np.ndarray | slice) -> np.ndarray:
            values = np.sort(self.confidence[rows])
            return len(values) - values.searchsorted(least)

        sizes = above(slice(None))
        too_many = np.floor(sizes * (1 - accuracy) + 1e-9).astype(int) + 1
        expected = sizes * len(sample) / len(ordered) / (POWER if n_drawn < len(ordered) else 1)
        has_power = hypergeom.cdf(0, sizes, too_many, expected.astype(int)) <= risk
        start = has_power.argmax() if has_power.any() else len(least) - 1
        p_values = hypergeom.cdf(above(sample[~right[sample]]), sizes, too_many, above(sample))
        n_passed = np.cumprod(p_values[start:] <= risk).sum()
        return float(least[start + n_passed - 1]) if n_passed else None


class Survey:
    """A stratified sample. A drawn row without a label takes the worst class for each end."""

    def __init__(
        self, design: Design, rows: np.ndarray, truth: np.ndarray, said: Predictions
    ) -> None:
        """`truth` is one-hot for the drawn rows, or all zeros; `said` is of all rows.

        Of a large batch it has the unadapted class, or else -1, for the first uniform draws alone.
        """
        self.truth, self.said, self.predicted = truth, said[rows], said.adapted
        compared = design.uniform[np.minimum.accumulate(said.unadapted[design.uniform]) >= 0]
        self.changed = np.mean(said.adapted[compared] != said.unadapted[compared])
        ranks = _ranks(design.confidence)
        for cuts in STRATA:
            strata = np.searchsorted(cuts, ranks, side="right")
            self.members = strata[rows, None] == np.arange(len(cuts) + 1)
            if (counts := self.members.sum(axis=0)).min() > 1:
                break
        self.counts, self.weights = counts, np.bincount(strata) / counts

    def estimate(self, name: str, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the value and the interval, with a row for each class or a single one."""
        missing = ~self.truth.any(axis=1, keepdims=True)
        z, (n_rows, n_classes) = ndtri((1 + confidence) / 2), self.truth.shape
        predicted = self.said.adapted[:, None] == np.arange(n_classes)
        worst, best = (~predicted, predicted) if name in ("recall", "gain") else (False, True)
        low, high = (
            self._estimate(name, np.where(missing, guess, self.truth), np.ones((n_rows, 1)), z)[1]
            for guess in (worst, best)
        )
        ends = np.c_[low[:, 0], high[:, 1]]
        value = self._estimate(name, self.truth, ~missing, z)[0]
        return value.clip(*ends.T), np.round(ends + 1e-9 * SIDES, 12)

    def _estimate(
        self, name: str, truth: np.ndarray, counted: np.ndarray, z: float
    ) -> tuple[np.ndarray, np.ndarray]:
        members, outcomes = as_rate(name, self.said, truth)
        if name == "shares":
            # The predicted counts are known, so only their errors need estimating (Newcombe's way).
            predicted, parts = as_rate("precision", self.said, truth)[0], []
            share = np.bincount(self.predicted, minlength=len(truth.T)) / len(self.predicted)
            for size, among in [(share, predicted), (1 - share, 1 - predicted)]:
                rate, ends = self._rate(among * counted, truth, z)
                rate = np.where(np.isnan(rate), size is share, rate)
                parts.append((size * rate, size[:, None] * (ends - rate[:, None])))
            value = parts[0][0] + parts[1][0]
            return value, value[:, None] + SIDES * np.hypot(parts[0][1], parts[1][1])
        rate, ends = self._rate(members * counted, outcomes, z)
        if name == "gain":
            return self.changed * np.nan_to_num(2 * rate - 1), self.changed * (2 * ends - 1)
        return rate, ends

    def _rate(
        self, members: np.ndarray, outcomes: np.ndarray, z: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a weighted rate, and Wilson's interval at the effective sample size."""
        members = np.broadcast_to(members, outcomes.shape).astype(float)
        strata, counts, weights = self.members.T.astype(float), self.counts, self.weights
        size = weights @ strata @ members
        rate = weights @ strata @ (members * outcomes) / (size + 1e-300)
        residuals, excess = members * (outcomes - rate), weights * (weights - 1)
        squares = strata @ residuals**2 - np.square(strata @ residuals) / counts[:, None]
        variance = excess * counts / np.maximum(counts - 1, 1) @ squares / (size**2 + 1e-300)
        # Kish's size, with one more row of the largest weight, which the sample may have missed.
        kish = size * (size + weights.max()) / (excess @ strata @ members + excess.max() + 1e-18)
        events = np.minimum(
            (members * outcomes).sum(axis=0), (members * (1 - outcomes)).sum(axis=0)
        )
        effect = variance * kish / (rate * (1 - rate) + 1e-12)
        n = kish * (events + USUAL_EVENTS) / (events * effect + USUAL_EVENTS) + 1e-12
        middle = (n * rate + z**2 / 2) / (n + z**2)
        reach = z * np.sqrt((n * rate * (1 - rate)).clip(min=0) + z**2 / 4) / (n + z**2)
        return np.where(size > 0, rate, np.nan), middle[:, None] + SIDES * reach[:, None]


def _ranks(confidence: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(confidence, kind="stable")) / len(confidence)
