"""Written by benchmarks/fit_gating.py. Tuples by expert are in the order of `EXPERTS`."""

BASE = (1.35, -0.68, 1.13, -2.19, -0.17, 0.57)
RANGES = {
    "clustered": (0.18, 0.98),
    "confidence_lost": (-0.05, 0.25),
    "agreement_gained": (0.0, 0.54),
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
    "clustered": (0.0, -0.42, -0.84, -0.22, 0.05, 0.66),
    "confidence_lost": (0.0, -0.96, 0.0, 0.0, 0.25, 0.55),
    "agreement_gained": (0.0, 0.0, 0.0, 0.0, 0.2, 0.56),
    "mixture_agreement": (0.0, 0.0, 0.0, 0.0, -0.21, 0.0),
    "prior_changed": (0.0, -0.12, 0.48, 0.0, 0.0, -1.62),
    "source_skew": (0.0, 0.67, -1.06, 0.0, 1.53, 0.0),
    "log_classes": (0.0, -1.29, 0.0, 0.0, 0.9, 0.84),
    "many_classes": (0.0, 0.0, 1.94, 0.0, -1.65, -0.99),
    "log_clusters": (0.0, 0.0, 0.0, 0.3, 0.06, 0.86),
    "log_columns": (0.0, 1.75, -0.07, 0.0, 2.87, 0.9),
    "log_shift": (0.0, -0.93, 0.0, 0.0, 0.0, 0.0),
}
MISFIT_COSTS = (-0.31, 12.69, 0.63)
ACCURACY = (-0.82, 0.77, 0.36, -0.02)
