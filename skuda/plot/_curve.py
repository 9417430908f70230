"""A score against class imbalance, one line per estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skuda.model_selection import imbalance_curve
from skuda.plot._common import add_legend, get_axes, line_style

AXIS_LABELS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "prior_error": "Error of the class shares (total variation)",
    "kl_to_target": "KL(estimated || true shares) in nats",
    "kl_to_source": "KL(estimated || source shares) in nats",
    "seconds": "Seconds to fit and predict",
}


class ImbalanceCurveDisplay:
    """Accuracy against class imbalance: the mean over repeats, and one standard deviation.

    Parameters
    ----------
    results : dict of columns or DataFrame
        What :func:`skuda.model_selection.imbalance_curve` returned.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    lines_ : dict of str to matplotlib Line2D
        Each estimator's line.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skuda.plot import ImbalanceCurveDisplay
    >>> X, y = make_blobs(600, centers=4, random_state=0)
    >>> display = ImbalanceCurveDisplay.from_estimator(
    ...     GaussianNB(), X[:300], y[:300], X[300:] + 0.5, y[300:], verbose=False
    ... )
    >>> list(display.lines_)
    ['GaussianNB']
    """

    _default_score = "accuracy"

    def __init__(self, results: Any) -> None:
        self.results = results

    @classmethod
    def from_results(cls, results: Any, *, score: str | None = None, ax: Any = None) -> Self:
        """Draw what `imbalance_curve` returned. `score` and `ax` are as in :meth:`plot`."""
        return cls(results).plot(ax, score=score)

    @classmethod
    def from_estimator(
        cls,
        estimators: Any,
        Xs: Any,
        ys: ArrayLike,
        Xt: Any,
        yt: ArrayLike,
        *,
        score: str | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Run :func:`skuda.model_selection.imbalance_curve` and draw its results.

        `score` and `ax` are as in :meth:`plot`. Every other argument goes to `imbalance_curve`.
        """
        if score is not None and score not in AXIS_LABELS:
            raise ValueError(f"score must be one of {[*AXIS_LABELS]}; got {score!r}.")
        return cls(imbalance_curve(estimators, Xs, ys, Xt, yt, **options)).plot(ax, score=score)

    def plot(self, ax: Any = None, *, score: str | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        score : str, default=None
            The column of `results` to draw, such as "balanced_accuracy" or "kl_to_target".
            None means the one that the display is named for.

        Returns
        -------
        self
        """
        score = score or self._default_score
        columns = ("estimator", "requested_imbalance", "imbalance", score)
        if missing := [column for column in columns if column not in self.results]:
            raise ValueError(
                f"results lacks the columns {missing}: results must come from imbalance_curve, "
                f"and score must be one of its columns, such as {[*AXIS_LABELS]}."
            )
        names, requested, measured, scores = (np.asarray(self.results[key]) for key in columns)
        if len(names) == 0 or not np.isfinite(measured).all():
            raise ValueError(
                "results must have one or more rows, all of finite imbalance. The imbalance is "
                "infinite where the target has a class that the source lacks."
            )
        levels = np.unique(requested, return_inverse=True)[1]  # NaN, the natural one, is a level

        (self.ax_,) = get_axes(ax, (1, 1), (8, 4.5))
        self.figure_, self.lines_ = self.ax_.figure, {}
        in_order = list(dict.fromkeys(names.tolist()))
        band_alpha = min(0.15, 0.6 / len(in_order))  # many bands would bury the lines
        for index, name in enumerate(in_order):
            own = names == name
            groups = [own & (levels == level) for level in np.unique(levels[own])]
            points = sorted((measured[g].mean(), scores[g].mean(), scores[g].std()) for g in groups)
            x, mean, spread = np.transpose(points)
            style = line_style(index)
            (self.lines_[name],) = self.ax_.plot(x, mean, label=name, **style)
            self.ax_.fill_between(
                x, mean - spread, mean + spread, facecolor=style["color"], alpha=band_alpha
            )
            if len(x) == 1:  # a band with no width would not show
                self.ax_.vlines(x, mean - spread, mean + spread, color=style["color"])
        self.ax_.set_xlabel("Class imbalance, KL(target || source) in nats")
        self.ax_.set_ylabel(AXIS_LABELS.get(score, score), parse_math=False)
        self.ax_.grid(alpha=0.3)
        add_legend(self.ax_, list(self.lines_.values()), in_order, handlelength=3.5)
        return self


class PriorErrorDisplay(ImbalanceCurveDisplay):
    """The error of the estimated class shares against class imbalance.

    It is :class:`ImbalanceCurveDisplay` with "prior_error" as its default score.

    Parameters
    ----------
    results : dict of columns or DataFrame
        What :func:`skuda.model_selection.imbalance_curve` returned.

    Examples
    --------
    >>> from skuda.plot import PriorErrorDisplay
    >>> results = {
    ...     "estimator": ["mine", "mine"],
    ...     "requested_imbalance": [0.3, 0.6],
    ...     "imbalance": [0.31, 0.6],
    ...     "prior_error": [0.05, 0.08],
    ... }
    >>> PriorErrorDisplay.from_results(results).ax_.get_ylabel()
    'Error of the class shares (total variation)'
    """

    _default_score = "prior_error"
