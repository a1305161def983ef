"""Causal language models run in this process, by transformers."""
