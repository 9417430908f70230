"""The course of a fit: losses, the discriminator's output, and the user's score."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from skuda.plot._common import add_legend, get_axes, last_step, line_style

DISCRIMINATOR_LABEL = 'Discriminator\'s mean\nprobability of "source"'


class HistoryDisplay:
    """Losses, the discriminator's output on each domain and any score, against the step.

    There is a panel for each of the three that was recorded. Where the domains are aligned, the
    discriminator gives both about 0.5.

    Parameters
    ----------
    history : list of dict
        An estimator's `history_`.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : ndarray of matplotlib Axes
    lines_ : dict of str to matplotlib Line2D
        The line of each key of the history.

    Examples
    --------
    >>> from skuda.plot import HistoryDisplay
    >>> history = [{"step": step, "class_loss": 1 / step} for step in (10, 20, 30)]
    >>> list(HistoryDisplay(history).plot().lines_)
    ['class_loss']
    """

    def __init__(self, history: Sequence[Mapping[str, Any]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the `history_` of a fitted estimator or pipeline. `ax` is as in :meth:`plot`."""
        return cls(last_step(estimator, "history_").history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            One for each panel. None makes a new figure.

        Returns
        -------
        self
        """
        keys = dict.fromkeys(key for record in self.history for key in record)
        panels = {
            "Loss": {
                key: key.removesuffix("_loss").replace("_", " ")
                for key in keys
                if key.endswith("_loss")
            },
            DISCRIMINATOR_LABEL: {
                key: f"{domain} rows"
                for domain in ("source", "target")
                if (key := f"discriminator_{domain}") in keys
            },
            "Score": {key: key for key in keys if key == "score"},
        }
        panels = {label: names for label, names in panels.items() if names}
        if not panels:
            raise ValueError(
                "history has nothing to draw: the estimator trained no network. Where the features "
                "have not moved, it trains one only if you set source_steps or n_steps."
            )

        self.ax_ = get_axes(ax, (len(panels), 1), (8, 0.6 + 2.4 * len(panels)))
        self.figure_ = self.ax_[0].figure
        self.lines_: dict[str, Any] = {}
        for axes, (label, names) in zip(self.ax_, panels.items(), strict=True):
            self._draw_panel(axes, names)
            axes.set(xlabel="Training step", ylabel=label)
            if label == DISCRIMINATOR_LABEL:
                axes.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 5))
        return self

    def _draw_panel(self, ax: Any, names: dict[str, str]) -> None:
        legend = []
        for index, (key, name) in enumerate(names.items()):
            steps, values = np.transpose([(r["step"], r[key]) for r in self.history if key in r])
            (self.lines_[key],) = ax.plot(
                steps, values, markersize=4, markevery=1 + len(steps) // 20, **line_style(index)
            )
            legend.append((self.lines_[key], name))
        for before, after in pairwise(self.history):
            if before.get("stage") != after.get("stage"):
                boundary = ax.axvline(before["step"], color="grey", linestyle=":")
                legend.append((boundary, f"{after.get('stage')} stage begins"))
        # Every panel spans the whole fit, so that they line up.
        ax.update_datalim([(self.history[end]["step"], 0) for end in (0, -1)], updatey=False)
        ax.autoscale_view()
        ax.grid(alpha=0.3)
        add_legend(ax, *zip(*legend, strict=True))
