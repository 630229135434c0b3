"""Circuits and truth tables."""
