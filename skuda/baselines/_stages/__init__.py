"""The baselines' training steps, apart from the estimators so that only a fit imports torch."""
