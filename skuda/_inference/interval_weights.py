"""Written by benchmarks/fit_intervals.py: weights on the signs of an `Estimate`."""

SPREADS = {name: (-2.0, 0, 0, 0, 0, 0, 0) for name in ("shares", "accuracy", "gain")}
