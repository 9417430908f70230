"""Written by benchmarks/fit_trust.py. Tuples by expert are in the order of `EXPERTS`."""

BASE = (0.42, 0.23, 0.25, -1.76, 0.15, 0.71)
RANGES = {
    "clustered": (0.2, 0.98),
    "confidence_lost": (-0.04, 0.29),
    "agreement_gained": (0.0, 0.46),
    "mixture_consent": (0.5, 1.0),
    "shares_changed": (0.0, 0.53),
    "log_classes": (0.69, 3.43),
    "log_columns": (1.79, 7.62),
    "log_shift": (-5.81, 0.12),
}
SLOPES = {
    "clustered": (0.0, -0.6, -0.52, 0.47, 0.49, 1.09),
    "confidence_lost": (0.0, -0.93, 0.0, 0.0, -0.07, -0.05),
    "agreement_gained": (0.0, 0.0, 0.0, 0.0, 0.74, 0.5),
    "mixture_consent": (0.0, 0.0, 0.0, 0.0, -1.48, 0.0),
    "shares_changed": (0.0, 0.84, -0.16, 0.0, 0.0, -1.36),
    "log_classes": (0.0, 0.0, 0.0, 0.0, 0.95, 1.63),
    "log_columns": (0.0, 0.54, -0.17, 0.0, 1.66, 0.67),
    "log_shift": (0.0, -1.95, 0.0, 0.0, 0.0, 0.0),
}
ACCURACY = (-0.02, 0.74, 0.52, -0.16)
