"""Tell label shift from selection as far as can be, and bound the regret where it cannot.

Rows selected by their features keep p(y | x), so the unadapted probabilities are right for them.
"""

import numpy as np

from skuda._constants import REGRET, REGRET_ROWS, SCORE_SLACK, SELECTION_SIGMAS
from skuda._features.arrays import normalised
from skuda._inference.source.marginals import log_odds
from skuda._inference.target import Target


def bound_regret(target: Target, ratios: np.ndarray) -> np.ndarray:
    """Shrink the ratios of the priors until they would cost little on selected rows."""
    proba = target.unadapted
    allowed = REGRET * max(1, 1 / (target.chance * REGRET_ROWS)) ** 2
    allowed *= np.interp(narrowing(target, ratios), SELECTION_SIGMAS, (1, 0))
    best, rows = proba.max(axis=1), np.arange(len(proba))

    def is_allowed(power: float) -> bool:
        chosen = (proba * ratios**power).argmax(axis=1)
        return bool(target.mean(best - proba[rows, chosen]) <= allowed)

    return ratios ** next(filter(is_allowed, np.linspace(1, 0, 21).tolist()))


def narrowing(target: Target, ratios: np.ndarray) -> float:
    """Return how far the score of the class that gained most varies too little, in sigmas.

    Label shift mixes the same classes anew, while a filter cuts off one end of each.
    """
    if (moments := target.summary.score_moments) is None:
        return 0
    prior = target.mean(normalised(target.unadapted * ratios))
    gainer = (prior - target.view.prior).argmax()
    mean, square = np.array([prior[gainer], 1 - prior[gainer]]) @ moments[gainer]
    scores = log_odds(target.unadapted[:, gainer])
    squares = np.square(scores - target.mean(scores))
    found, expected = target.mean(squares) + 1e-3, max(square - mean**2, 0) + 1e-3
    error = np.sqrt(target.chance * target.mean(np.square(squares / found - 1)) + SCORE_SLACK**2)
    return float(np.log(expected / found) / error)
