"""Corpora and metrics."""
