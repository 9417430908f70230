"""Feature files in, and small problems with known shift."""

from skuda.datasets._digits import load_shifted_digits
from skuda.datasets._generated import make_shifted_features

__all__ = ["load_shifted_digits", "make_shifted_features"]
