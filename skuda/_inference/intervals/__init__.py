"""Estimate a batch's accuracy, shares, precision and recall, and how far off each may be."""
