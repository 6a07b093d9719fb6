"""The verdict: whether the data are overdispersed, from what source, and what that changes."""
