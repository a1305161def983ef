"""Corpora, metrics, diagnostics and comparison."""
