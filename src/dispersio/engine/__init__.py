"""Maximum likelihood by the Laplace approximation, on arrays alone. docs/methods.md derives the formulas."""
