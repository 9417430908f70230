"""Written by benchmarks/fit_gating.py. Tuples by expert are in the order of `EXPERTS`."""

BASE = (1.09, -0.92, 1.72, -2.17, -0.04, 0.32)
RANGES = {
    "clustered": (0.18, 0.98),
    "confidence_lost": (-0.05, 0.24),
    "agreement_gained": (0.0, 0.51),
    "mixture_agreement": (0.39, 1.0),
    "prior_changed": (0.01, 0.66),
    "source_skew": (0.0, 0.41),
    "log_classes": (0.69, 3.47),
    "many_classes": (0.0, 0.63),
    "log_clusters": (0.0, 2.74),
    "log_columns": (1.79, 7.62),
    "log_shift": (-5.81, 0.21),
}
SLOPES = {
    "clustered": (0.0, -0.33, -0.58, -0.16, 0.1, 1.04),
    "confidence_lost": (0.0, -0.4, 0.0, 0.0, -0.08, 0.52),
    "agreement_gained": (0.0, 0.0, 0.0, 0.0, 0.93, 0.84),
    "mixture_agreement": (0.0, 0.0, 0.0, 0.0, -0.19, 0.0),
    "prior_changed": (0.0, -0.45, 0.21, 0.0, 0.0, -1.83),
    "source_skew": (0.0, 0.94, -0.51, 0.0, 1.45, 0.0),
    "log_classes": (0.0, -2.02, 0.0, 0.0, 0.91, 0.85),
    "many_classes": (0.0, 0.0, 1.83, 0.0, -1.72, -0.87),
    "log_clusters": (0.0, 0.0, 0.0, 0.37, 0.42, 0.48),
    "log_columns": (0.0, 1.67, 0.01, 0.0, 2.53, 0.61),
    "log_shift": (0.0, -0.25, 0.0, 0.0, 0.0, 0.0),
}
MISFIT_COSTS = (0.43, 15.77, 0.23)
ACCURACY = (-0.77, 0.76, 0.38, -0.03)
