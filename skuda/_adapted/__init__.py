"""The inference as an estimator, around the built-in source model or a user's classifier."""
