"""Scores for domain adaptation under class imbalance."""

from skuda._imbalance import class_imbalance

__all__ = ["class_imbalance"]
