"""Intervals, rounding, and measuring an error."""
