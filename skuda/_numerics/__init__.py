"""Compression and inference on tensors, with no scikit-learn glue."""
