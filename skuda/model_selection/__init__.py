"""The protocol for evaluating domain adaptation under class imbalance."""

from skuda.model_selection._curve import imbalance_curve
from skuda.model_selection._no_split import NoSplit
from skuda.model_selection._sample_imbalanced import sample_imbalanced
from skuda.model_selection._scenarios import sample_open_set, sample_partial, sample_reversed_tails

__all__ = [
    "NoSplit",
    "imbalance_curve",
    "sample_imbalanced",
    "sample_open_set",
    "sample_partial",
    "sample_reversed_tails",
]
