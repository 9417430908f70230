"""Devices, layers, samplers and the training loop that every neural method shares."""
