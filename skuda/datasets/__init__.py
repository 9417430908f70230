"""Feature files in, and small problems with known shift."""

from skuda.datasets._digits import load_shifted_digits
from skuda.datasets._generated import make_shifted_features
from skuda.datasets._load import load_features

__all__ = ["load_features", "load_shifted_digits", "make_shifted_features"]
