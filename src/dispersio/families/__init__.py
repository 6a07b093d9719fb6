"""Distributions of the response: log densities with their derivatives, moments, draws and ranges."""
