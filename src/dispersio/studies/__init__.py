"""Simulation studies: data with a known truth, the models to try on them, and how each model did."""
