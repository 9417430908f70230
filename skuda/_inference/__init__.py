"""Summarise the source, and infer a target's classes from that summary.

It runs on the host, on samples of a bounded size. docs/inference.md explains each step.
"""
