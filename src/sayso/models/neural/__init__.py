"""Sayso's own small neural networks, in numpy."""
