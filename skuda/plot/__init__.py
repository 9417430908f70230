"""Pictures of an evaluation or a fit. Drawing one needs matplotlib, from the `plot` extra."""

from skuda.plot._class_shares import ClassSharesDisplay
from skuda.plot._curve import ImbalanceCurveDisplay, PriorErrorDisplay
from skuda.plot._embedding import EmbeddingDisplay
from skuda.plot._history import HistoryDisplay
from skuda.plot._reports import ReportsDisplay

__all__ = [
    "ClassSharesDisplay",
    "EmbeddingDisplay",
    "HistoryDisplay",
    "ImbalanceCurveDisplay",
    "PriorErrorDisplay",
    "ReportsDisplay",
]
