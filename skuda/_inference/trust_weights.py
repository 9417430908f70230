"""Written by benchmarks/fit_trust.py. Tuples by expert are in the order of `EXPERTS`."""

BASE = (0.99, 0.13, 0.43, -2.56, 0.31, 0.69)
RANGES = {
    "clustered": (0.2, 0.98),
    "confidence_lost": (-0.05, 0.27),
    "agreement_gained": (-0.01, 0.52),
    "mixture_consent": (0.44, 1.0),
    "shares_changed": (0.01, 0.64),
    "log_classes": (0.69, 3.43),
    "log_columns": (1.79, 7.62),
    "log_shift": (-5.81, 0.31),
}
SLOPES = {
    "clustered": (0.0, -0.7, -0.18, -0.04, -0.32, 1.08),
    "confidence_lost": (0.0, -1.02, 0.0, 0.0, 0.16, -0.03),
    "agreement_gained": (0.0, 0.0, 0.0, 0.0, 1.14, 0.3),
    "mixture_consent": (0.0, 0.0, 0.0, 0.0, -0.88, 0.0),
    "shares_changed": (0.0, 0.7, 0.31, 0.0, 0.0, -1.69),
    "log_classes": (0.0, -0.38, 0.0, 0.0, 1.82, 1.73),
    "log_columns": (0.0, 1.19, -0.06, 0.0, 2.16, 0.98),
    "log_shift": (0.0, -1.35, 0.0, 0.0, 0.0, 0.0),
}
DOUBTS = (0.25, 7.01)
ACCURACY = (-0.67, 0.66, 0.56, -0.11)
