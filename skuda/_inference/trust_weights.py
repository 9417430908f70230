"""Written by benchmarks/fit_trust.py. Tuples by expert are in the order of `EXPERTS`."""

BASE = (0.46, -0.4, -0.14, -0.67, 0.76)
RANGES = {
    "clustered": (0.2, 0.98),
    "confidence_lost": (-0.04, 0.29),
    "agreement_gained": (0.0, 0.47),
    "log_columns": (1.79, 7.62),
    "log_shift": (-5.81, 0.18),
}
SLOPES = {
    "clustered": (0.0, -0.52, -0.28, 0.95, 0.59),
    "confidence_lost": (0.0, -1.0, 0.0, 0.0, 1.72),
    "agreement_gained": (0.0, 0.0, 0.0, 0.0, 0.77),
    "log_columns": (0.0, 0.77, -0.29, 0.0, 1.3),
    "log_shift": (0.0, -1.58, 0.0, 0.0, 0.0),
}
ACCURACY = (-0.1, 0.9, 0.41, -0.19)
