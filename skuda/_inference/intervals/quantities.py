"""Write each quantity of a report as the rate of an outcome among some of the rows."""

from dataclasses import dataclass

import numpy as np

from skuda._features.arrays import one_hot

QUANTITIES = "accuracy", "gain", "shares", "precision", "recall"


@dataclass(frozen=True)
class Predictions:
    """Of some rows, as positions among the classes."""

    adapted: np.ndarray
    unadapted: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.adapted[rows], self.unadapted[rows])


def as_rate(name: str, said: Predictions, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each row counts, and its outcome. `truth` is its classes' probabilities.

    Both have a column for each class, or one. For the gain, the rate is how often the adapted
    model is the right one where the two differ; a row on which neither is counts half.
    """
    rows, everyone = np.arange(len(truth)), np.ones((len(truth), 1), np.float32)
    if name == "accuracy":
        return everyone, truth[rows, said.adapted, None]
    if name == "gain":
        gained = truth[rows, said.adapted] - truth[rows, said.unadapted]
        return everyone * (said.adapted != said.unadapted)[:, None], (1 + gained[:, None]) / 2
    if name == "shares":
        return everyone, truth
    predicted = one_hot(said.adapted, truth.shape[1])
    return (predicted, truth) if name == "precision" else (truth, predicted)


def rate_among(
    weights: np.ndarray, members: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rate, and the weight of the rows that count."""
    hits = (weights @ (members * outcomes)).astype(float)
    size = np.broadcast_to(weights @ members, hits.shape).astype(float)
    return (hits / (size + 1e-12)).clip(0, 1), size


def known_part(
    name: str, seen: np.ndarray, n_seen: np.ndarray, n_open: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a and b, such that the batch's value is a + b times the unlabelled rows' rate."""
    if name == "gain":
        return ((2 * seen - 1) * n_seen - n_open) / n_rows, 2 * n_open / n_rows
    with np.errstate(invalid="ignore"):  # a class that is never predicted has no precision
        return seen * n_seen / (n_seen + n_open), n_open / (n_seen + n_open)
