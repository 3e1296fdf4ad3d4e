"""A tree's turn with the solver."""
