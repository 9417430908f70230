"""A model's reports on one batch after another."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skuda.model_selection._rows import check_count
from skuda.plot._common import add_legend, get_axes, line_style


class ReportsDisplay:
    """The accuracy and the class shares over a run of batches, with their intervals.

    Parameters
    ----------
    reports : sequence of Report
        What :func:`skuda.report` returned for each batch, in order.
    times : sequence, default=None
        A date, number or name for each batch. None counts them from 1.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of two matplotlib Axes
        The accuracy, and the shares.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, report
    >>> from skuda.datasets import load_shifted_digits
    >>> from skuda.plot import ReportsDisplay
    >>> Xs, ys, Xt, _ = load_shifted_digits()
    >>> model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    >>> display = ReportsDisplay([report(model, Xt[:200]), report(model, Xt[200:])]).plot()
    >>> len(display.axes_)
    2
    """

    def __init__(self, reports: Sequence[Any], times: Sequence[Any] | None = None) -> None:
        self.reports = reports
        self.times = times

    def plot(self, ax: Any = None, *, max_classes: int = 5) -> Self:
        """Draw the lines.

        Parameters
        ----------
        ax : two matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        max_classes : int, default=5
            Of more classes than this, only those furthest from the source's shares are drawn.

        Returns
        -------
        self
        """
        check_count(max_classes, "max_classes")
        reports = list(self.reports)
        times = np.arange(1, len(reports) + 1) if self.times is None else np.asarray(self.times)
        if not reports or len(times) != len(reports):
            raise ValueError("reports must not be empty, and times must have a value for each.")
        names = times if times.dtype.kind == "U" or self.times is None else None
        x = times if names is None else np.arange(len(reports))
        self.axes_ = above, below = get_axes(ax, (2, 1), (8, 6))
        self.figure_ = above.figure

        accuracy = np.array([(found.accuracy, *found.accuracy_interval) for found in reports])
        moved = np.array([found.features_moved for found in reports])
        line, band = _draw_band(above, x, accuracy, color="black", marker=".")
        (marks,) = above.plot(x[moved], accuracy[moved, 0], "o", ms=10, mfc="none", mec="#D55E00")
        add_legend(above, [line, band, marks], ["Estimate", "Interval", "Features moved"])
        above.set(ylabel="Accuracy")
        above.tick_params(labelbottom=False)

        shares: dict[Any, np.ndarray] = {}
        changes: dict[Any, float] = {}
        for number, found in enumerate(reports):
            rows = np.c_[found.shares, found.shares_interval]
            for name, row, usual in zip(found.classes, rows, found.source_shares, strict=True):
                shares.setdefault(name, np.zeros((len(reports), 3)))[number] = row
                changes[name] = max(changes.get(name, 0), abs(row[0] - usual))
        largest = sorted(changes, key=changes.__getitem__, reverse=True)[:max_classes]
        shown = [name for name in shares if name in largest]
        lines = [_draw_band(below, x, shares[k], **line_style(n))[0] for n, k in enumerate(shown)]
        title = "Class" if len(shown) == len(shares) else f"{len(shown)} of {len(shares)} classes"
        add_legend(below, lines, shown, title=title, alignment="left")
        below.set(ylabel="Share of the batch", xlabel="Batch", ylim=(0, None))
        for axes in self.axes_:
            axes.grid(alpha=0.3)
            if names is not None:
                step = slice(None, None, 1 + len(x) // 12)
                axes.set_xticks(x[step], [str(name) for name in names[step]], parse_math=False)
        return self


def _draw_band(ax: Any, x: np.ndarray, values: np.ndarray, **style: str) -> tuple[Any, Any]:
    middle, low, high = values.T
    band = ax.fill_between(x, low, high, color=style["color"], alpha=0.12, lw=0)
    return ax.plot(x, middle, **style)[0], band
