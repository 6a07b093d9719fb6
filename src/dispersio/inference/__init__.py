"""Intervals, tests, marginal means, R² and comparisons."""
