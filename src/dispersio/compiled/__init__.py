"""What the families and the engine need from Numba: compilation, its cache, pointers and vector arithmetic."""
