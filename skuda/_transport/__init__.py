"""Optimal transport: `estimator` holds its parameters, `plans` the calls to POT."""
